from django.db import models
from django.utils.translation import gettext_lazy as _

from workflows.models.fields import DataField, ExactField
from workflows.models.runs import Run


class HistoryKind(models.TextChoices):
    """``run_`` and ``node_`` are followed by the status that was reached."""

    STARTED = "started", _("Started")
    BLOCKED = "blocked", _("Blocked")
    UNBLOCKED = "unblocked", _("No longer blocked")
    NEW_ROUND = "new_round", _("New round")
    SUBJECT_UPDATED = "subject_updated", _("A step updated the subject")
    RUN_SUCCESS = "run_success", _("The run succeeded")
    RUN_REJECTED = "run_rejected", _("The run was rejected")
    RUN_FAILED = "run_failed", _("The run failed")
    RUN_TIMED_OUT = "run_timed_out", _("The run timed out")
    RUN_CANCELLED = "run_cancelled", _("The run was cancelled")

    NODE_PAUSED = "node_paused", _("Waiting")
    NODE_SUCCESS = "node_success", _("Succeeded")
    NODE_WAIVED = "node_waived", _("Waived")
    NODE_REJECTED = "node_rejected", _("Ended in rejection")
    NODE_FAILED = "node_failed", _("Failed")
    NODE_TIMED_OUT = "node_timed_out", _("Timed out")
    NODE_SKIPPED = "node_skipped", _("Skipped")
    NODE_CANCELLED = "node_cancelled", _("Cancelled")
    NODE_LOST = "node_lost", _("Lost the race")
    ATTEMPT_FAILED = "attempt_failed", _("An attempt failed")
    STEP_IN_DOUBT = "step_in_doubt", _("It may have happened")
    EVENT_RECEIVED = "event_received", _("Event received")

    REQUESTED = "requested", _("Approval requested")
    REMINDED = "reminded", _("Reminder")
    ESCALATED = "escalated", _("Escalated")
    APPROVED = "approved", _("Approved")
    REJECTED = "rejected", _("Rejected")
    SENT_BACK = "sent_back", _("Sent back")
    ASSIGNED = "assigned", _("Task assigned")
    COMPLETED = "completed", _("Completed")
    CLAIMED = "claimed", _("Claimed")
    RELEASED = "released", _("Released")
    APPROVER_ADDED = "approver_added", _("Approver added")
    NOT_RESUBMITTED = "not_resubmitted", _("Not resubmitted in time")

    RESUBMITTED = "resubmitted", _("Resubmitted")
    CANCELLED = "cancelled", _("Cancellation requested")
    RETRIED = "retried", _("Retried")
    RESULT_SET = "result_set", _("Result set by hand")
    REASSIGNED = "reassigned", _("Reassigned")
    COMMENTED = "commented", _("Comment")


class HistoryEntry(models.Model):
    """Append-only, and written in the transaction of the change that it tells of."""

    Kind = HistoryKind

    run = models.ForeignKey(Run, models.CASCADE, related_name="history", db_constraint=False)
    at = models.DateTimeField(_("time"))
    round = models.PositiveSmallIntegerField(_("round"))
    kind = models.CharField(_("what"), max_length=20, choices=HistoryKind)
    node = ExactField(_("node"), max_length=220, null=True)
    actor = ExactField(max_length=255, null=True)  # a principal; none for the engine itself
    actor_name = models.TextField(_("who"), null=True)
    text = models.TextField(_("details"), null=True)  # a comment, a reason or an error
    data = DataField()

    class Meta:
        verbose_name = _("history entry")
        verbose_name_plural = _("history")
        default_permissions = ()
        ordering = ("id",)

    def __str__(self) -> str:
        return str(self.get_kind_display())
