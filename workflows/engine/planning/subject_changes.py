"""What follows when the subject differs from the run's copy of it.

Reading a subject runs the host's properties, which may be slow, so the planner never does it. It
queues a *comparison*, which a worker claims like a step, and the family waits for that reading.
"""

from datetime import timedelta

from django.utils.translation import gettext as _

from workflows.authoring.subjects import Copy, copy_in
from workflows.engine.core import rewind, stages, transitions
from workflows.engine.core.family import Family
from workflows.engine.core.rewind import NewRound, TooLate
from workflows.engine.core.stages import Move
from workflows.engine.core.state import RunState
from workflows.engine.planning import rewinding, stopping
from workflows.graph.values import scrub
from workflows.models import NodeRecord
from workflows.models.nodes import COMPARISON, ON_END, Mark
from workflows.models.runs import Stage

_AGAIN = timedelta(minutes=1)  # while something is wrong, for a remedy that sends no signal
_UNREADABLE = "unreadable"  # the comparison's outcome


def compare(family: Family, *, final: bool = False) -> None:
    """Have the subject read, unless that is under way. ``final``: every node has ended."""
    root = family.root
    if root.run.subject_type is None or root.run.has_ended or COMPARISON in root.running:
        return
    comparison = root.record(COMPARISON)
    if COMPARISON not in root.ready or (final and not comparison.state):
        comparison.state = final or None
        transitions.queue(root, comparison)


def compare_again(family: Family) -> None:
    """The subject may have changed, perhaps just after a worker read it."""
    if comparison := family.root.running.get(COMPARISON):
        comparison.interrupted = True
        family.root.save(comparison)
    compare(family)


def discard_reading(family: Family) -> None:
    """One of the run's own handlers may have changed the subject since it was read."""
    root = family.root
    comparison = root.records.get(COMPARISON)
    if comparison and (comparison.token is not None or family.reading is not None):
        family.reading = None
        comparison.token = comparison.worker_id = comparison.crowd = comparison.state = None
        transitions.queue(root, comparison)


def receive(root: RunState, comparison: NodeRecord, reading: Copy | str) -> None:
    """Take in what a worker found: the subject, or why it cannot be read."""
    family = root.family
    is_wanted_again = comparison.interrupted
    family.reading_is_final = bool(comparison.state)
    transitions.forget_call(comparison)
    if isinstance(reading, str):
        comparison.outcome = _UNREADABLE
        _note_trouble(root, scrub(_("The subject cannot be read: %s") % reading))
    else:
        comparison.outcome = None
        family.reading = reading
        root.save(comparison)
    if is_wanted_again:
        compare(family)


def is_unreadable(family: Family) -> bool:
    comparison = family.root.records.get(COMPARISON)
    return comparison is not None and comparison.outcome == _UNREADABLE


def has_found_a_difference(family: Family) -> bool:
    return family.reading is not None and not family.reading.matches(copy_in(family.root.run))


def follow_reading(family: Family) -> None:
    root, reading = family.root, family.reading
    assert reading is not None
    family.has_followed_reading = True
    family.wake(root)
    if root.run.has_ended or _has_announced_success(root):
        return
    if has_found_a_difference(family):
        _follow_edit(root, reading)
    else:
        _note_trouble(root, None)
        _keep_file_stamps(root, reading)


def take_reading(family: Family) -> Copy | None:
    """The values for a new round, if they have just been read. Otherwise that is arranged."""
    if family.reading is not None and family.has_followed_reading:
        _note_trouble(family.root, None)
        return family.reading
    if family.reading is None and not is_unreadable(family):
        compare(family)
    return None


def _follow_edit(root: RunState, reading: Copy) -> None:
    run = root.run
    if stages.is_succeeding(run):
        rewinding.forget_ending(root)
        stages.make(run, Move.REOPEN)
    fields = ", ".join(copy_in(run).changed_fields(reading))
    if reading.values is None:
        trouble = _("The subject was deleted.")
        if run.stage == Stage.STOPPED:  # its outcome stands
            stopping.cancel_nodes(root, root.graph.nodes)
        else:
            stopping.cancel(root, trouble)
    elif run.stage == Stage.STOPPED:
        trouble = _(
            "The subject changed after the run had stopped, so no request can be decided and no "
            "approved step can run. Restore its values, or cancel the run."
        )
    elif run.stage == Stage.FORWARD and isinstance(
        late := rewind.rewind(root, NewRound()), TooLate
    ):
        trouble = _(
            "The subject's %(fields)s changed too late for a new round: %(reason)s "
            "Restore the approved values, or cancel the run."
        ) % {"fields": fields, "reason": late.reason}
    else:
        trouble = _("The subject's %s changed.") % fields
        if run.stage == Stage.FORWARD:
            stages.make(run, Move.RENEW)
    _note_trouble(root, trouble)


def _note_trouble(root: RunState, trouble: str | None) -> None:
    """While there is any, no approved step is called."""
    comparison = root.records[COMPARISON]
    comparison.error = trouble
    if COMPARISON not in root.ready:
        is_expected = root.run.stage == Stage.SENT_BACK and comparison.outcome != _UNREADABLE
        comparison.due_at = root.now + _AGAIN if trouble and not is_expected else None
    root.save(comparison)


def _has_announced_success(root: RunState) -> bool:
    """Whether ``on_end`` has passed the gate, after which an edit is no concern of the run's."""
    last = root.records.get(ON_END)
    if last is None or not stages.is_succeeding(root.run):
        return False
    return last.token is not None or bool(last.done and last.mark != Mark.SET)


def _keep_file_stamps(root: RunState, reading: Copy) -> None:
    """A file that was only touched need not be hashed each time from now on."""
    run = root.run
    keys = {name: reading.keys.get(name, key) for name, key in (run.subject_keys or {}).items()}
    if keys and keys != run.subject_keys:
        run.subject_keys = keys
        root.changes.save_columns(run, "subject_keys")
