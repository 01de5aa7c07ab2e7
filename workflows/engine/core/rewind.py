"""Which finished work still stands after a change. Nothing here writes.

``rewind`` gives a plan, or the reason why it is too late. A command asks it in order to refuse at
once, a page in order to say what an action would do, and the planner in order to do it.

A plan marks the work that is *forced*, and reopens the nodes that may be affected. Each of those
is decided again when its turn comes: see ``planning.turns``.
"""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field

from django.utils.translation import gettext as _

from workflows.engine.core import races, stages
from workflows.engine.core.state import Place, RunState
from workflows.graph import limits
from workflows.graph.edges import counts_against
from workflows.graph.schema import Change
from workflows.graph.statuses import BAD_ENDINGS, BROKEN, LIVE, Status
from workflows.graph.validation.references import resting_on_values
from workflows.models import NodeRecord, Run, Wait
from workflows.models.nodes import Mark
from workflows.models.runs import Stage


@dataclass(frozen=True)
class NewRound:
    """Somebody edited the subject, or the run was sent back and resubmitted."""


@dataclass(frozen=True)
class Return:
    """An approver sends the run back to this node."""

    node: str


@dataclass(frozen=True)
class Repair:
    """An operator retries a record, or sets its result ``by_hand``."""

    record: NodeRecord
    by_hand: bool = False


@dataclass(frozen=True)
class StepEdit:
    """This step, or its compensation, has changed the subject."""

    record: NodeRecord


@dataclass(frozen=True)
class Restart:
    """Something upstream of these reopened records is starting anew."""

    records: list[NodeRecord]
    change: Change


Cause = NewRound | Return | Repair | StepEdit | Restart
Marks = list[tuple[RunState, NodeRecord, Mark]]  # of two for one record, the later counts


@dataclass
class Plan:
    marks: Marks = field(default_factory=list)
    reopened: list[tuple[RunState, list[NodeRecord]]] = field(default_factory=list)


@dataclass(frozen=True)
class TooLate:
    reason: str


def rewind(state: RunState, cause: Cause) -> Plan | TooLate:
    if isinstance(cause, NewRound) and (reason := _why_no_round(state, state.nodes())):
        return TooLate(reason)
    if isinstance(cause, Return) and (reason := _why_no_return(state, cause.node)):
        return TooLate(reason)
    if isinstance(cause, Repair) and (reason := why_no_repair(state, cause.record)):
        return TooLate(reason)
    return plan(state, cause)


def plan(state: RunState, cause: Cause) -> Plan:
    """For a cause that has been accepted, and so must not be dropped."""
    match cause:
        case NewRound():
            marks = _forced(state, state.nodes(), Change.NEW_ROUND)
            return Plan(marks, [(state, state.nodes())])
        case Return():
            below = at_or_below(state, [cause.node])
            again = [e for e in below if e.name == cause.node or _holds_a_rejection(state, e)]
            marks = _forced(state, below, Change.UPSTREAM_ANEW)
            return Plan([*marks, *_forced(state, again, Change.NEW_ROUND)], [(state, below)])
        case Repair() if not cause.record.is_of_a_node:
            return Plan()  # repairing a compensation or on_end is no rewind
        case Repair():
            node = cause.record.node
            named = () if cause.by_hand else {node, *state.graph.members.get(node, ())}
            marks = _retried(state, named, by_hand=cause.by_hand)
            if cause.by_hand:
                marks.append((state, cause.record, Mark.SET))
                if cause.record.index is not None:
                    marks.append((state, state.records[cause.record.node], Mark.RETRY))
            marked = {record.node for run, record, _mark in marks if run is state}
            marked |= {cause.record.node, *(record.node for record in unsettled(state))}
            return Plan(marks, [(state, at_or_below(state, marked))])
        case StepEdit():
            path = state.path(cause.record)
            return Plan([], [(run, _other_decisions(run, record)) for run, record in path])
        case Restart():
            return Plan(_forced(state, cause.records, cause.change))


def has_stopped(state: RunState) -> bool:
    """A rejection counts even while its node is reopened, so that no round can erase it."""
    reopened = state.reopened.values()
    return state.is_stopping or any(
        each.former == Status.REJECTED
        and each.mark is None
        and counts_against(state.graph, each.node, each.former)
        for each in reopened
    )


def points_of_no_return(state: RunState, records: Iterable[NodeRecord]) -> Iterator[Place]:
    """The steps with no ``redo`` that have been claimed or set by hand, and not undone since."""
    for run, record in state.family.within(state, records):
        if run.node(record).is_final and has_standing_call(run, record):
            yield run, record


def has_standing_call(state: RunState, record: NodeRecord) -> bool:
    """Whether this is a step that has started, and has been neither undone nor forced."""
    node = state.node(record)
    if not node.has_effects or record.is_whole:
        return False
    has_started = _is_completed(state, record) if node.asks_people else record.has_started
    return has_started and record.mark != Mark.ANEW and not state.is_undone(record)


def _is_completed(state: RunState, task: NodeRecord) -> bool:
    """Perhaps so lately that no worker has heard."""
    wait = state.waits.get(task.wait_id) if task.wait_id else None
    return bool(task.done or (wait and wait.status == Wait.Status.COMPLETED))


def _holds_a_rejection(state: RunState, record: NodeRecord) -> bool:
    within = state.family.within(state, [record], past_turns=False)
    return any(each.ending == Status.REJECTED for _run, each in within)


def fallbacks_of(state: RunState, record: NodeRecord) -> Iterator[Place]:
    """Of a step or a child run that ended badly: the steps that stand in its place.

    They are those that only a tolerated ending leads to: its own, or that of a run that holds it.
    """
    has_work = state.node(record).has_effects or record.node in state.graph.children
    if not (has_work and record.ending in BROKEN):
        return
    for run, each in state.path(record):
        names = run.graph.fallbacks(each.node)
        below = [run.records[name] for name in sorted(names) if name in run.records]
        yield from (place for place in run.family.within(run, below) if has_standing_call(*place))


def final_fallback(state: RunState, record: NodeRecord) -> Place | None:
    """A point of no return that has taken this record's place."""
    places = fallbacks_of(state, record)
    return next(((run, each) for run, each in places if run.node(each).is_final), None)


def step_done_for_list(state: RunState, whole: NodeRecord) -> str | None:
    """The name of a step that keeps this for_each from taking another list, if there is one."""
    for run, record in state.family.within(state, [whole]):
        is_redone = run.node(record).is_redone_after(Change.UPSTREAM_ANEW)
        # One that raised counts too: only its own key, for the same item, makes a repeat safe.
        stands = has_standing_call(run, record) and (record.may_have_effects or not record.declined)
        if stands and (record.mark == Mark.SET or not is_redone):
            return name_within(state.family.root, (run, record))
    place = final_fallback(state, whole)
    return name_within(state.family.root, place) if place else None


def unsettled(state: RunState) -> list[NodeRecord]:
    """The nodes that a retry must look at, whatever was retried."""
    return [
        whole
        for whole in state.nodes()
        if any(is_unsettled(state, record) for record in (whole, *state.items_of(whole)))
    ]


def is_unsettled(state: RunState, record: NodeRecord) -> bool:
    """Whether its work was cancelled, undone or marked, or rests on what may have changed."""
    if record.status == Status.CANCELLED or state.is_undone(record):
        return True
    # One that was skipped for a failure may have been waiting for a step that is not upstream.
    is_off_the_path = record.status == Status.SKIPPED and record.error is None
    return record.mark is not None or (record.basis is not None and not is_off_the_path)


def at_or_below(state: RunState, nodes: Iterable[str]) -> list[NodeRecord]:
    """With the losers of each race among them, since it may have to be run again."""
    graph, found, new = state.graph, set[str](), set(nodes)
    while new:
        found |= graph.at_or_below(new)
        members = {name for race in found & graph.races.keys() for name in graph.members[race]}
        new = {
            name for name in members - found if getattr(state.records.get(name), "has_lost", None)
        }
    return [record for record in state.nodes() if record.name in found]


def name_within(state: RunState, place: Place) -> str:
    """A record's name as seen from an outer run, such as ``check / fee``."""
    names = []
    for run, record in place[0].path(place[1]):
        names.append(record.name)
        if run is state:
            break
    return " / ".join(reversed(names))


def _why_no_round(state: RunState, records: list[NodeRecord]) -> str | None:
    if has_stopped(state):
        return _("the run has stopped.")
    if state.run.round + (state.family.root.run.rewinds or 0) >= limits.ROUNDS:
        return _("a run is limited to %d rounds.") % limits.ROUNDS
    for place in points_of_no_return(state, records):
        return _('"%s" has already started.') % name_within(state, place)
    return None


def _why_no_return(state: RunState, node: str) -> str | None:
    if state.records[node].status in (Status.SKIPPED, Status.WAIVED):
        return _('"%s" was left out.') % node
    return _why_no_round(state, at_or_below(state, [node]))


def why_no_repair(state: RunState, record: NodeRecord) -> str | None:
    run = state.run
    if record.status not in BROKEN:
        values = {"node": record.name.removeprefix(":"), "status": record.status}
        return _('"%(node)s" is %(status)s, not failed or timed out.') % values
    if not record.is_of_a_node:
        return None
    if run.outcome in (Run.Status.REJECTED, Run.Status.CANCELLED):
        return _("A run that was rejected or cancelled cannot be reopened.")
    if run.has_ended and state.parent:
        return _("This child run has ended. Retry its node in the parent run.")
    whole = state.records[record.node]
    if whole.ending == Status.REJECTED or record.was_called_off:
        return _("A run that was rejected or cancelled cannot be reopened.")
    if whole.ending not in LIVE and _is_tolerated(state, whole, is_named=True):
        return _("This ending is tolerated, and the run has gone on from it.")
    if run.has_ended:
        return None
    if obstacle := state.family.root.run.obstacle:
        return str(obstacle)
    if record.mark in (Mark.RETRY, Mark.ANEW) and whole.is_undecided:
        return _("This is already being retried.")
    if run.stage == Stage.ENDING and run.status == Run.Status.BLOCKED:
        return _("The run is blocked on its way to its end. Repair that first.")
    if run.stage == Stage.SENT_BACK:
        return _("The run has been sent back. Retry once it has been resubmitted.")
    if not _is_at_rest(state, record):
        return _("The run is still dealing with this. Retry once it has finished.")
    return None


def _is_tolerated(state: RunState, whole: NodeRecord, *, is_named: bool) -> bool:
    if counts_against(state.graph, whole.name, whole.ending):
        return False
    if is_named and races.is_in_the_running(state, whole):
        return False
    if state.graph.goes_on_from(whole.name, whole.ending):
        return True
    return not (whole.ending in BROKEN and races.has_cost_its_race(state, whole.name))


def _is_at_rest(state: RunState, record: NodeRecord) -> bool:
    """Whether the run goes on, while nothing happens at or below this record."""
    if state.run.stage != Stage.FORWARD:
        return False
    outer = list(state.path(record))[1:]
    if any(link.interrupted or run.run.stage in stages.WINDING_UP for run, link in outer):
        return False
    if any(item.is_under_way for item in state.open_items[record.node].values()):
        return record.mark == Mark.HELD
    below = at_or_below(state, [record.node])
    return not any(each.is_under_way for each in below if each.name != record.node)


def _forced(state: RunState, records: list[NodeRecord], change: Change) -> Marks:
    """The work within these records that this change voids, and whatever holds that work."""
    marks: dict[tuple[RunState, str], Mark] = {}
    is_new_round = change == Change.NEW_ROUND
    given = {(state, record.name) for record in records}
    for run, record in state.family.within(state, records, past_turns=False):
        node = run.node(record)
        # A wait's time runs from when its parents finish, so it starts again when they do.
        is_waiting = record.wait_id is not None and not node.calls_handler and not is_new_round
        if record.is_whole or record.mark == Mark.ANEW:
            continue
        if not (is_waiting or node.is_redone_after(change)):
            continue
        if not (record.has_started or record.started_at or record.ending in BAD_ENDINGS):
            continue
        if not is_new_round and _has_been_made_up_for(run, record):
            continue
        holders = list(_holders(run, record, given))
        # Only a new round overrules an operator's result, or reopens a child run that ended badly.
        if is_new_round or not (record.mark == Mark.SET or any(map(_stands_as_bad, holders))):
            marks[run, record.name] = Mark.ANEW
            marks |= {(outer, holder.name): Mark.RETRY for outer, holder in holders}
    return [(run, run.records[name], mark) for (run, name), mark in marks.items()]


def _has_been_made_up_for(state: RunState, record: NodeRecord) -> bool:
    """Whether a step has been done in this failed one's place, and will not be taken back."""
    return any(
        each.mark == Mark.SET or not run.node(each).is_redone_after(Change.UPSTREAM_ANEW)
        for run, each in fallbacks_of(state, record)
    )


def _holders(
    state: RunState, record: NodeRecord, outermost: Container[tuple[RunState, str]]
) -> Iterator[Place]:
    """The for_each nodes and the links that hold this record, up to one of the ``outermost``."""
    while (state, record.name) not in outermost:
        if record.index is not None:
            record = state.records[record.node]
        else:
            assert state.parent
            record = state.link
            state = state.parent
        yield state, record


def _stands_as_bad(place: Place) -> bool:
    _state, record = place
    return bool(record.child_id) and record.ending in BAD_ENDINGS and record.mark is None


def _retried(state: RunState, named: Container[str], *, by_hand: bool) -> Marks:
    """The bad endings that a repair takes back: those of the ``named`` nodes, and some others."""
    marks: Marks = []
    for whole in state.nodes():
        ending, is_named, before = whole.ending, whole.name in named, len(marks)
        stands = ending in BROKEN and _is_tolerated(state, whole, is_named=is_named)
        if stands or ending == Status.REJECTED:
            continue
        for record in state.items_of(whole) if whole.is_whole else [whole]:
            marks += _retried_part(state, record, is_named=is_named, by_hand=by_hand)
        if whole.is_whole and (len(marks) > before or (is_named and ending in BROKEN)):
            marks.append((state, whole, Mark.RETRY))
    return marks


def _retried_part(state: RunState, record: NodeRecord, *, is_named: bool, by_hand: bool) -> Marks:
    """Of one item, or of a node that is not a for_each."""
    ending = record.ending
    if record.mark == Mark.ANEW or (record.mark == Mark.HELD and not is_named):
        return []
    if record.was_called_off:
        return []
    # Any timeout that was left standing would stop the run again at once.
    is_redone = is_named or state.is_undone(record)
    is_retried = ending == Status.TIMED_OUT or (ending == Status.FAILED and is_redone)
    if record.child_id and (is_retried or ending == Status.CANCELLED):
        child = state.family.member(record.child_id)
        named = child.graph.nodes if is_named and is_retried else ()
        return [*_retried(child, named, by_hand=by_hand), (state, record, Mark.RETRY)]
    if not is_retried:
        return []
    if by_hand and not is_redone and record.mark is None and state.node(record).calls_handler:
        return [(state, record, Mark.HELD)]  # it may have happened too, for all that we know
    return [(state, record, Mark.RETRY)]


def _other_decisions(state: RunState, own: NodeRecord) -> list[NodeRecord]:
    """What was decided on the old values, and that the author did not put before this record."""
    if not own.node:
        return []  # on_end comes after everything
    graph = state.graph
    others = [
        name
        for name in resting_on_values(graph)
        if name != own.node and name in state.records and not graph.is_upstream(name, of=own.node)
    ]
    items = state.items_of(state.records[own.node]) if own.child_id else []
    return [*(at_or_below(state, others) if others else ()), *(i for i in items if i is not own)]
