"""Which of a loop's turns are *levels*: those on whose approvals the rest of the run relies.

A turn that was rejected is a draft, which the next one replaces.
"""

from workflows.engine.core.state import Place
from workflows.graph.statuses import BAD_ENDINGS, Status

_Name = tuple[str, str]  # of a workflow, and of a node


def first_level(turns: list[list[Place]]) -> int:
    """Its index, given all the records within each turn. With none, -1, for the latest."""
    asking = [[place for place in turn if _may_ask(place)] for turn in turns]
    left_out = {
        _name(place)
        for turn in asking
        for place in turn
        if place[1].ending in (Status.WAIVED, Status.SKIPPED)
    }
    return next((index for index, turn in enumerate(asking) if _is_a_level(turn, left_out)), -1)


def _is_a_level(turn: list[Place], left_out: set[_Name]) -> bool:
    yeses = [(run, each) for run, each in turn if each.ending == Status.SUCCESS]
    if not yeses:  # it has got by without being asked, unless it was refused
        return bool(turn) and not any(each.ending in BAD_ENDINGS for _run, each in turn)
    rejections = [
        (run, each)
        for run, each in turn
        if each.ending == Status.REJECTED and each.node not in run.graph.racing
    ]
    # A yes outlasts a rejection that it overrules, or if another turn does not ask for it.
    return not rejections or any(
        _name(yes) in left_out or any(_follows(yes, no) for no in rejections) for yes in yeses
    )


def _follows(later: Place, earlier: Place) -> bool:
    holders = dict(earlier[0].path(earlier[1]))
    return any(
        run in holders and run.graph.is_upstream(holders[run].node, of=each.node)
        for run, each in later[0].path(later[1])
    )


def _may_ask(place: Place) -> bool:
    """An approval, or a sub-workflow that never ran and so might have held one."""
    run, record = place
    never_ran = record.node in run.graph.children and not record.has_parts
    return never_ran or record.node in run.graph.approvals


def _name(place: Place) -> _Name:
    return place[0].graph.name, place[1].node
