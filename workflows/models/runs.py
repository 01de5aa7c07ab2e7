import uuid
from datetime import datetime
from itertools import pairwise

from django.conf import settings
from django.db import models
from django.utils.translation import gettext_lazy as _

from workflows.graph import limits
from workflows.graph.structure import Graph
from workflows.models.definitions import DefinitionVersion, graph_of
from workflows.models.fields import DataField, ExactField
from workflows.models.subjects import references_to


class RunStatus(models.TextChoices):
    QUEUED = "queued", _("Queued")  # no worker has seen it yet
    RUNNING = "running", _("Running")  # something is running or about to
    PAUSED = "paused", _("Paused")  # only waiting
    BLOCKED = "blocked", _("Blocked")  # needs an operator; `reason` says why
    COMPENSATING = "compensating", _("Compensating")  # undoing steps before it ends
    SUCCESS = "success", _("Succeeded")
    REJECTED = "rejected", _("Rejected")
    FAILED = "failed", _("Failed")
    TIMED_OUT = "timed_out", _("Timed out")
    CANCELLED = "cancelled", _("Cancelled")


LIVE_STATUSES = ("queued", "running", "paused", "blocked", "compensating")
ENDED_STATUSES = ("success", "rejected", "failed", "timed_out", "cancelled")


class Stage(models.TextChoices):
    """Whether nodes may start, and if not, why. ``engine.core.stages`` has the moves."""

    FORWARD = "forward"  # they may
    SENT_BACK = "sent_back"  # waiting for `resubmit`
    RENEWING = "renewing"  # a new round is coming, once running steps have finished
    UNDOING = "undoing"  # the steps that the new round will redo are being compensated
    STOPPED = "stopped"  # after a rejection or timeout: only handling nodes may
    CANCELLING = "cancelling"  # waiting for the steps that workers already have
    ENDING = "ending"  # the outcome is known; compensation and on_end remain


class RunQuerySet(models.QuerySet["Run"]):
    def live(self) -> "RunQuerySet":
        return self.filter(status__in=LIVE_STATUSES)

    def ended(self) -> "RunQuerySet":
        return self.filter(status__in=ENDED_STATUSES)

    def about(self, subject: models.Model) -> "RunQuerySet":
        same_object = models.Q()
        for label, key in references_to(subject).items():
            same_object |= models.Q(subject_type=label, subject_id=key)
        return self.filter(same_object)


class Run(models.Model):
    """One execution of a workflow.

    A run and its child runs, at any depth, are a *family*. The outermost is its *root*, whose row
    is the lock for all that belongs to any of them.

    Foreign keys to and from runs have no database constraint: checking one takes a row lock,
    which would let the engine deadlock with a host's transaction.
    """

    Status = RunStatus

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    workflow = ExactField(_("workflow"), max_length=limits.NAME)
    version = models.ForeignKey(
        DefinitionVersion, models.PROTECT, related_name="runs", db_constraint=False, db_index=False
    )
    title = models.TextField(_("title"))
    status = models.CharField(_("status"), max_length=12, choices=RunStatus)
    reason = models.TextField(_("reason"), null=True)  # why it is blocked
    round = models.PositiveSmallIntegerField(_("round"), default=1)
    input = DataField()
    values_number = models.PositiveIntegerField(default=1)  # rises with each `PastValues`
    feedback = DataField()  # what began this round: {"by", "comment", "changes", "submitters"}
    returned = DataField()  # this round's last send-back to a node: {"by", "comment", "from", "to"}
    next_round = DataField()  # the same, and the new input, for a round that is yet to begin
    created_at = models.DateTimeField(_("started"))
    ended_at = models.DateTimeField(_("ended"), null=True)

    requester = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.SET_NULL,
        verbose_name=_("requester"),
        null=True,
        related_name="+",
        db_constraint=False,
        db_index=False,
    )
    requester_username = models.TextField(null=True)  # both outlive the account
    requester_name = models.TextField(_("requester"), null=True)

    subject_type = models.CharField(max_length=200, null=True)
    subject_id = ExactField(max_length=255, null=True)
    subject_name = models.TextField(_("subject"), null=True)
    subject_values = DataField()  # the copy that approvers and expressions see
    subject_keys = DataField()  # what its users and files are compared by

    parent = models.ForeignKey(
        "self",
        models.DO_NOTHING,
        null=True,
        related_name="+",
        db_constraint=False,
        db_index=False,
    )
    root = models.ForeignKey(  # of a child run only
        "self",
        models.DO_NOTHING,
        null=True,
        related_name="+",
        db_constraint=False,
        db_index=False,
    )
    parent_node = ExactField(max_length=220, null=True)
    depth = models.PositiveSmallIntegerField(default=0)

    stage = models.CharField(max_length=12, choices=Stage, default=Stage.FORWARD.value)
    outcome = models.CharField(max_length=12, null=True)  # the final status, once it is known
    revision = models.PositiveIntegerField(default=0)  # rises with every write, for caches

    # Only a root has these. They speak for its whole family.
    due_at = models.DateTimeField(null=True)  # when a worker should next plan it
    instructions = DataField()  # those that no worker has followed yet
    needs = ExactField(max_length=limits.NAME, null=True)  # a handler that the last worker lacked
    child_versions = DataField()  # by workflow, the version on which its child runs start
    names = DataField()  # the keys that its approvers' names were bound to: see `people.naming`
    rewinds = models.PositiveSmallIntegerField(null=True)  # how often it took work back by itself
    obstacle = models.TextField(null=True)  # why it can go no further
    large_bytes = models.PositiveBigIntegerField(null=True)  # of all its `LargeValue`s
    crashes = models.PositiveSmallIntegerField(null=True)  # workers that died planning it, in a row
    start_digest = models.CharField(max_length=32, null=True)  # what an idempotent start asked
    live_key = models.CharField(max_length=32, null=True, unique=True)  # workflow and subject

    objects = RunQuerySet.as_manager()

    class Meta:
        verbose_name = _("run")
        verbose_name_plural = _("runs")
        default_permissions = ("add", "view")
        permissions = [
            ("cancel_run", "Can cancel any run"),
            ("retry_run", "Can retry a failed node"),
            ("set_result", "Can set a node's result by hand"),
            ("reassign_approval", "Can reassign an approval"),
            ("resubmit_run", "Can resubmit any run"),
            ("comment_run", "Can comment on any run"),
        ]
        indexes = [
            models.Index(fields=["due_at"], name="workflows_run_due"),
            models.Index(fields=["created_at"], name="workflows_run_created"),
            models.Index(fields=["status", "created_at"], name="workflows_run_status"),
            models.Index(fields=["workflow", "created_at"], name="workflows_run_workflow"),
            models.Index(fields=["requester", "created_at"], name="workflows_run_requester"),
            models.Index(fields=["subject_id"], name="workflows_run_subject"),
            models.Index(fields=["root"], name="workflows_run_root"),
        ]

    def __str__(self) -> str:
        return self.title

    @property
    def graph(self) -> Graph:
        return graph_of(self.version_id)

    @property
    def has_ended(self) -> bool:
        return self.ended_at is not None

    @property
    def sent_back(self) -> bool:
        return self.stage == Stage.SENT_BACK

    @property
    def resubmit_by(self) -> datetime | None:
        return self.next_round.get("until") if self.sent_back else None

    @property
    def outermost(self) -> "Run":
        return self if self.root_id is None or self.root is None else self.root

    def why_returned_to(self, node: str) -> dict[str, str] | None:
        """The last send-back to a node, if this one lies between there and its sender."""
        if not (self.returned and node):
            return None
        way = pairwise((self.returned["to"], node, self.returned["from"]))
        is_on_the_way = all(a == b or self.graph.is_upstream(a, of=b) for a, b in way)
        return self.returned if is_on_the_way else None


class PastValues(models.Model):
    """A run's input and copy of its subject, kept when others took their place."""

    pk = models.CompositePrimaryKey("run_id", "number")
    run = models.ForeignKey(
        Run, models.CASCADE, related_name="past_values", db_constraint=False, db_index=False
    )
    number = models.PositiveIntegerField()
    input = DataField()
    subject_values = DataField()
    subject_keys = DataField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.run_id} #{self.number}"


class RunMessage(models.Model):
    """Work for a worker, left by a writer that must not take the run's lock."""

    run_id = models.UUIDField(null=True)  # a root
    instruction = DataField()  # for that run
    address = ExactField(max_length=255, null=True)  # or: match the events and waits here
    departure = DataField()  # or: recount the requests that name these people
    due_at = models.DateTimeField(db_index=True)

    class Meta:
        db_table = "workflows_notice"
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.run_id or self.address)
