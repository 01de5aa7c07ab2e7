"""Keeps a rewind from paying by a second path while the first path's payment stands.

*New work* was passed by before the rewind, and is now on the path. It may be meant to replace a
point of no return which is about to be left out, and that blocks the run. So it starts only once
each such step is sure to stay on the path.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from django.utils.translation import gettext as _

from workflows.engine.core import rewind
from workflows.engine.core.state import Place, RunState
from workflows.engine.nodes.behaviour import Action, Finish, ForEach, StartChild
from workflows.graph.schema import Change, Child, Node
from workflows.graph.statuses import Status
from workflows.graph.values import same
from workflows.models import NodeRecord


@dataclass(frozen=True)
class NotYet:
    """Its turn is offered again once those steps have had theirs."""


@dataclass(frozen=True)
class PutOff:
    """A failure in its run keeps one of those steps from its turn, so it is skipped as well."""

    cause: str


def hindrance(
    state: RunState, record: NodeRecord, action: Action
) -> NotYet | PutOff | Finish | None:
    """What keeps this record from starting with this action, if anything does."""
    if not _is_new_work(state, record, action):
        return None
    nodes = action.graph.nodes.values() if isinstance(action, StartChild) else [state.node(record)]
    is_lasting = any(map(_is_lasting, nodes))
    has_a_place = _has_a_place(state, record)
    must_wait = False
    for run, own in state.path(record):
        for other, step in _unsure_steps(run, beside=own, has_a_place=has_a_place):
            if other.status == Status.SKIPPED and other.error and run is state:
                return PutOff(other.error)
            if not other.has_ended and not run.graph.is_upstream(own.node, of=other.node):
                must_wait = True
            elif is_lasting:  # that step gets no turn until this has ended
                return _refusal(state, step)
            else:
                return None
        if not is_lasting:
            break  # a step below it waits for the outer runs itself
    return NotYet() if must_wait else None


def _is_new_work(state: RunState, record: NodeRecord, action: Action) -> bool:
    if record.index is not None or record.basis is None:
        return False
    if any(each.node in run.graph.only_after_bad_endings for run, each in state.path(record)):
        return False
    if record.was_left_out or rewind.final_fallback(state, record):
        return True
    has_new_items = isinstance(action, ForEach) and not same(action.items, record.items)
    return has_new_items or not (record.started_at or record.has_parts)


def _is_lasting(node: Node) -> bool:
    """Whether it may do something that its author has not said can be done again."""
    if isinstance(node, Child):
        return True
    return node.has_effects and not node.is_redone_after(Change.UPSTREAM_ANEW)


def _has_a_place(state: RunState, record: NodeRecord) -> bool:
    """Whether it lies within one of the few items that ``max_parallel`` lets run."""
    holders = list(state.path(record))[1:]
    return any(getattr(run.node(each), "max_parallel", None) for run, each in holders)


def _unsure_steps(
    state: RunState, *, beside: NodeRecord | None, has_a_place: bool
) -> Iterator[tuple[NodeRecord, Place]]:
    """Each node that holds a point of no return which may yet be left out, with that step."""
    graph = state.graph
    names = {*state.reopened_finals, *(graph.children.keys() & state.records.keys())}
    names -= {*graph.only_after_bad_endings, beside and beside.node}
    sure: set[str] | None = None
    for record in (state.records[name] for name in sorted(names)):
        if record.name not in state.reopened_finals:
            steps = _unsure_within(state, record, has_a_place=has_a_place)
        else:
            sure = _sure_to_be_reached(state) if sure is None else sure
            has_conditions = record.has_parts or state.node(record).when
            if record.name in sure and not (has_conditions or record.name in graph.racing):
                continue
            steps = _done_for_good(state, record)
        if step := next(steps, None):
            yield record, step


def _unsure_within(state: RunState, record: NodeRecord, *, has_a_place: bool) -> Iterator[Place]:
    """Of a sub-workflow that has had its turn. Its own nodes may not have had theirs."""
    if record.status in (Status.SUCCESS, Status.WAIVED, Status.SKIPPED):
        return
    for link in state.items_of(record) if record.is_whole else [record]:
        if link.is_undecided:
            if not has_a_place:  # otherwise two for_each nodes could wait for each other's places
                yield from _done_for_good(state, link)
        elif link.child_id and link.status != Status.SUCCESS:
            child = state.family.member(link.child_id)
            found = _unsure_steps(child, beside=None, has_a_place=has_a_place)
            yield from (step for _node, step in found)


def _done_for_good(state: RunState, record: NodeRecord) -> Iterator[Place]:
    """Its points of no return, but for those that have only ever raised ``Fail``."""
    steps = rewind.points_of_no_return(state, [record])
    return ((run, step) for run, step in steps if step.may_have_effects or not step.declined)


def _sure_to_be_reached(state: RunState) -> set[str]:
    """The nodes that have not ended, and that only a failure of the run can keep from starting."""
    graph = state.graph
    sure: set[str] = set()
    for name in graph.depth:
        taken: dict[str, list[bool]] = {"after": [], "merge": [], "between": []}
        merged = graph.nodes[name].merge
        for edge in graph.edges_in[name]:
            detours = {f"{edge.parent}:{ending}" for ending in graph.nodes[edge.parent].tolerate}
            has_every_way = not detours or (edge.option == "merge" and detours <= set(merged))
            will_be_taken = edge.parent in sure and not edge.outcome and has_every_way
            taken[edge.option].append(will_be_taken or state.planner.is_taken(edge))
        is_reached = all(taken["after"]) and (any(taken["merge"]) or not taken["merge"])
        if name in graph.races:
            is_reached = sum(taken["between"]) >= graph.races[name].need
        if is_reached and name not in state.finished:
            sure.add(name)
    return sure


def _refusal(state: RunState, step: Place) -> Finish:
    message = _(
        'It was not called, because it may take the place of "%s", which has already been done. '
        "If both are needed, do this by hand and set its result."
    )
    return Finish(Status.FAILED, error=message % rewind.name_within(state.family.root, step))
