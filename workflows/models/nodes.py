from django.db import models
from django.utils.functional import cached_property
from django.utils.translation import gettext_lazy as _

from workflows.graph.statuses import LIVE, Status
from workflows.models.fields import DataField, ExactField
from workflows.models.large_values import LargeDataField
from workflows.models.runs import Run

ON_END = ":on_end"
COMPARISON = ":subject"
UNDO = ":undo"

NODE_STATUSES = {
    Status.QUEUED.value: _("Queued"),
    Status.RUNNING.value: _("Running"),
    Status.PAUSED.value: _("Paused"),
    Status.SUCCESS.value: _("Succeeded"),
    Status.WAIVED.value: _("Waived"),
    Status.REJECTED.value: _("Rejected"),
    Status.TIMED_OUT.value: _("Timed out"),
    Status.FAILED.value: _("Failed"),
    Status.SKIPPED.value: _("Skipped"),
    Status.CANCELLED.value: _("Cancelled"),
}


class Mark(models.TextChoices):
    """What a rewind has decided about a record, ahead of its turn."""

    ANEW = "anew"  # its work no longer counts: it starts from the top
    RETRY = "retry"  # its ending no longer counts: it goes on from where it stopped
    SET = "set"  # an operator gave its result, so it is not called
    HELD = "held"  # it timed out, and waits for an operator instead of stopping the run


def node_of(name: str) -> str:
    """The node that a record's name belongs to: ``pay`` for ``pay[2]:undo``."""
    return name.partition(":")[0].partition("[")[0]


class NodeRecord(models.Model):
    """What has become of a node in a run. The row is made when the node first changes.

    Besides ``pay``, there are records for one item of a for_each (``pay[2]``), for a
    compensation (``pay:undo``, ``pay[2]:undo``), for the ``:on_end`` handler, and for comparing
    the ``:subject`` with the run's copy of it.

    A rewind *reopens* a record: it is undecided again, but keeps its work until its turn comes.
    """

    pk = models.CompositePrimaryKey("run_id", "name")
    run = models.ForeignKey(
        Run, models.CASCADE, related_name="nodes", db_constraint=False, db_index=False
    )
    name = ExactField(_("node"), max_length=220)
    status = models.CharField(_("status"), max_length=12, choices=NODE_STATUSES)
    wave = models.PositiveIntegerField(_("wave"), null=True)  # set once its edges let it start
    outcome = ExactField(max_length=200, null=True)  # the case picked, or the event received
    result = LargeDataField()
    error = models.TextField(_("error"), null=True)
    traceback = models.TextField(null=True)
    started_at = models.DateTimeField(_("started"), null=True)
    ended_at = models.DateTimeField(_("ended"), null=True)

    items = DataField()  # on a for_each node: the list
    turn = models.PositiveIntegerField(null=True)  # on a loop: the index of its present item
    state = LargeDataField()  # what a paused step saved
    event = LargeDataField()  # what it resumes with: {"name", "data"}
    wait_id = models.UUIDField(null=True)
    awaited = ExactField(max_length=255, null=True)  # the address, or the time, that it waited for
    child_id = models.UUIDField(null=True)
    child_due_at = models.DateTimeField(null=True)  # when its child run next needs a look
    child_is_held = models.BooleanField(null=True)  # or: as soon as this run may move
    interrupted = models.BooleanField(null=True)  # its child run, or its last call, is to stop

    basis = models.CharField(max_length=32, null=True)  # what it rested on when it was reopened
    former = models.CharField(max_length=12, null=True)  # how it had ended by then
    mark = models.CharField(max_length=5, null=True, choices=Mark)
    must_undo = models.BooleanField(null=True)  # before anything else moves
    is_owed = models.BooleanField(null=True)  # an item to do again, though another ended badly
    has_lost = models.BooleanField(null=True)  # a race, until it next takes a turn
    was_left_out = models.BooleanField(null=True)  # of the path, by the time that it was reopened

    attempts = models.PositiveIntegerField(_("attempts"), default=0)
    failures = models.PositiveIntegerField(null=True)  # counted against `retries`
    deaths = models.PositiveIntegerField(null=True)  # calls that were lost while it ran alone
    generation = models.PositiveIntegerField(null=True)  # how often it has been done anew
    values_number = models.PositiveIntegerField(null=True)  # the run's values at its call
    readings = DataField()  # digests of what its handler read: see `engine.core.readings`
    is_overtaken = models.BooleanField(null=True)  # another step edited the subject meanwhile
    done = models.BooleanField(null=True)  # it has a result, whatever its status is now
    has_paused = models.BooleanField(null=True)
    declined = models.BooleanField(null=True)  # each of its calls has ended in its own `Fail`
    in_doubt = models.BooleanField(null=True)  # a call was lost, and may have had its effect
    largest_crowd = models.PositiveIntegerField(null=True)  # halved with each death of its worker

    due_at = models.DateTimeField(null=True)  # queued: when to claim it; running: when claimed
    worker_id = models.UUIDField(null=True)
    token = models.BigIntegerField(null=True)  # a report counts only while its token is here
    crowd = models.PositiveIntegerField(null=True)  # its worker's steps; null if it stays alone
    report = DataField()  # written by a handler's own transaction, for the planner to read
    revision = models.PositiveIntegerField(default=0)

    class Meta:
        verbose_name = _("node")
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.name)

    def __copy__(self) -> "NodeRecord":
        """In one step, so that another thread never gets half of a change."""
        twin = NodeRecord.__new__(NodeRecord)
        twin.__dict__ = self.__dict__.copy()
        return twin

    @cached_property
    def node(self) -> str:
        return node_of(self.name)

    @cached_property
    def index(self) -> int | None:
        _, bracket, rest = self.name.partition("[")
        return int(rest.partition("]")[0]) if bracket else None

    @cached_property
    def is_undo(self) -> bool:
        return bool(self.name.endswith(UNDO))

    @cached_property
    def is_of_a_node(self) -> bool:
        """Whether it is for a node or an item: not a compensation, on_end or the comparison."""
        return ":" not in self.name

    @property
    def has_ended(self) -> bool:
        return self.status not in LIVE

    @property
    def is_resuming(self) -> bool:
        """Whether it has an ``event``, which need not be loaded to tell."""
        return self.__dict__["event"] is not None

    @property
    def is_undecided(self) -> bool:
        """Whether it is waiting for its turn. Work that it began earlier may be going on."""
        return self.wave is None and self.status in LIVE

    @property
    def ending(self) -> str:
        """Its status; or while it waits for its turn, how it had ended before."""
        return self.former if self.former and self.is_undecided else self.status

    @property
    def is_under_way(self) -> bool:
        return self.status in LIVE and (self.status != Status.QUEUED or self.due_at is not None)

    @property
    def is_whole(self) -> bool:
        """Whether it is the record of a for_each or a loop, whose work is in its items."""
        return self.items is not None

    @property
    def has_parts(self) -> bool:
        """Whether its work is done by items, or by a child run."""
        return self.is_whole or self.child_id is not None

    @property
    def was_called_off(self) -> bool:
        """Whether somebody cancelled this item's child run. That stands as a rejection does."""
        return self.child_id is not None and self.outcome == Status.CANCELLED

    @property
    def item_names(self) -> list[str]:
        return [f"{self.name}[{index}]" for index in range(len(self.items or ()))]

    @property
    def has_started(self) -> bool:
        """Whether its handler may have been called."""
        return bool(self.attempts or self.in_doubt or self.has_effects)

    @property
    def may_have_effects(self) -> bool:
        """As ``has_effects``, counting a call that is going on or was lost."""
        return bool(self.has_effects or self.in_doubt or self.token is not None)

    @property
    def has_effects(self) -> bool:
        """Whether there is anything for a compensation to undo."""
        return bool(self.done or self.has_paused)
