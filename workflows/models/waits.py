"""What a paused node waits for, and the events that end such waits."""

import uuid
from datetime import datetime

from django.db import models
from django.db.models.functions import Coalesce
from django.utils.translation import gettext_lazy as _

from workflows import clock
from workflows.graph import limits
from workflows.models.fields import DataField, ExactField
from workflows.models.large_values import LargeDataField
from workflows.models.runs import Run

LINE = ("opened_at", "node", "id")  # the order in which waits take events


class WaitKind(models.TextChoices):
    APPROVAL = "approval", _("Approval")
    TASK = "task", _("Task")
    EVENT = "event", _("Event")
    TIMER = "timer", _("Timer")


REQUEST_KINDS = (WaitKind.APPROVAL.value, WaitKind.TASK.value)
# When a request is wanted by, if it has a `due` or a `timeout`.
WANTED_BY = Coalesce("due_at", "deadline")
BY_DUE = (WANTED_BY.asc(nulls_last=True), "opened_at", "id")


class WaitStatus(models.TextChoices):
    OPEN = "open", _("Open")
    APPROVED = "approved", _("Approved")
    REJECTED = "rejected", _("Rejected")
    SENT_BACK = "sent_back", _("Sent back")
    COMPLETED = "completed", _("Completed")  # a task
    RECEIVED = "received", _("Received")  # its event came
    PASSED = "passed", _("Passed")  # its time came
    SET = "set", _("Set by hand")
    TIMED_OUT = "timed_out", _("Timed out")
    WITHDRAWN = "withdrawn", _("Withdrawn")  # what it rested on has changed, or it lost a race
    CANCELLED = "cancelled", _("Cancelled")


def address_of(*, run_id: uuid.UUID | None = None, key: str | None = None) -> str:
    """Where an event and a wait meet: a business key, a run, or for a broadcast, anywhere."""
    return f"key:{key}" if key is not None else f"run:{run_id}" if run_id else ""


class WaitQuerySet(models.QuerySet["Wait"]):
    def open(self) -> "WaitQuerySet":
        return self.filter(status=WaitStatus.OPEN)

    def approvals(self) -> "WaitQuerySet":
        return self.filter(kind=WaitKind.APPROVAL)

    def requests(self) -> "WaitQuerySet":
        """Those of approvals and of tasks."""
        return self.filter(kind__in=REQUEST_KINDS)

    def by_due(self) -> "WaitQuerySet":
        """By ``due_at``, or else by ``deadline``. Those that have neither come last."""
        return self.order_by(*BY_DUE)

    def latest_by_node(self) -> dict[str, "Wait"]:
        """Of one run's waits."""
        waits = self.order_by("revision", "opened_at").only("run", "node", "status")
        return {wait.node: wait for wait in waits}


class Wait(models.Model):
    """What a paused node waits for. It closes once, under its root's lock."""

    Kind = WaitKind
    Status = WaitStatus

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    run = models.ForeignKey(
        Run, models.CASCADE, verbose_name=_("run"), related_name="waits", db_constraint=False
    )
    root_id = models.UUIDField(null=True)  # in a child run: the run to lock
    node = ExactField(_("node"), max_length=220)  # the name of its node's record
    round = models.PositiveSmallIntegerField(_("round"))
    values_number = models.PositiveIntegerField(default=1)  # the run's values that it shows
    kind = models.CharField(_("kind"), max_length=8, choices=WaitKind)
    status = models.CharField(_("status"), max_length=10, choices=WaitStatus)
    title = models.TextField(_("title"))
    opened_at = models.DateTimeField(_("opened"))
    deadline = models.DateTimeField(_("deadline"), null=True)  # of a timer: when it passes
    due_at = models.DateTimeField(_("due"), null=True)  # never after the deadline
    closed_at = models.DateTimeField(_("closed"), null=True)
    closed_by = models.TextField(_("closed by"), null=True)
    result = LargeDataField()
    revision = models.PositiveIntegerField(default=0)

    description = models.TextField(_("description"), null=True)
    item = DataField()  # in a for_each: what this request is about
    initial = DataField()  # values that prefill the decision's fields
    quorum = models.PositiveIntegerField(_("quorum"), null=True)
    approvals = models.PositiveIntegerField(_("approvals"), default=0)
    rejections = models.PositiveIntegerField(_("rejections"), default=0)
    shortfall = models.TextField(null=True)  # why too few people can approve
    recount_at = models.DateTimeField(null=True)
    remind_at = models.DateTimeField(null=True)
    escalate_at = models.DateTimeField(null=True)
    escalate_to = DataField()
    claimed_by = ExactField(max_length=255, null=True)  # a principal
    claimed_by_name = models.TextField(null=True)
    added = DataField()  # by key, those whose yes is needed too: {"name", "is_guest"}
    returned = DataField()  # if a later approval sent the run back here: {"by", "comment", "from"}

    events = DataField()  # the names that end it
    address = ExactField(max_length=255, null=True)
    start_over = models.BooleanField(null=True)  # Pause(retry=True)

    objects = WaitQuerySet.as_manager()

    class Meta:
        verbose_name = _("wait")
        verbose_name_plural = _("waits")
        default_permissions = ()
        indexes = [
            models.Index(fields=["status", "kind", "opened_at"], name="workflows_wait_status"),
            models.Index(fields=["address", "status"], name="workflows_wait_address"),
        ]

    def __str__(self) -> str:
        return self.title

    @property
    def is_open(self) -> bool:
        return self.status == "open"

    @property
    def is_request(self) -> bool:
        return self.kind in REQUEST_KINDS

    @property
    def is_task(self) -> bool:
        return self.kind == WaitKind.TASK

    @property
    def wanted_by(self) -> datetime | None:
        return self.due_at or self.deadline

    @property
    def is_overdue(self) -> bool:
        return self.is_open and self.wanted_by is not None and clock.now() >= self.wanted_by

    @property
    def key(self) -> str | None:
        kind, _, key = (self.address or "").partition(":")
        return key if kind == "key" else None

    def is_late(self, moment: datetime) -> bool:
        return self.deadline is not None and moment >= self.deadline


class Event(models.Model):
    """Something that happened outside, kept until a wait uses it or it expires."""

    name = ExactField(_("name"), max_length=limits.NAME)
    address = ExactField(max_length=255)
    data = DataField()
    error = models.TextField(null=True)
    broadcast = models.BooleanField(default=False)
    source = ExactField(max_length=limits.NAME)
    sender_id = ExactField(max_length=limits.NAME, null=True)
    created_at = models.DateTimeField()
    expires_at = models.DateTimeField()
    used_at = models.DateTimeField(null=True)

    is_duplicate = False  # set on the answer to an id that was seen before

    class Meta:
        verbose_name = _("event")
        default_permissions = ("add",)
        indexes = [
            models.Index(fields=["address", "used_at", "created_at"], name="workflows_event_line")
        ]
        constraints = [
            models.UniqueConstraint(fields=["sender_id", "source"], name="workflows_one_event")
        ]

    def __str__(self) -> str:
        return str(self.name)

    def ends(self, wait: Wait) -> bool:
        """Whether this event, were it unused, could end the wait."""
        last_opening = self.created_at if self.broadcast else self.expires_at
        return (
            self.address in ("", wait.address)
            and self.name in wait.events
            and wait.opened_at <= last_opening
            and not wait.is_late(self.created_at)
        )
