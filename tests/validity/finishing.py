"""The end of a seed: once everybody cooperates, every run must come to an end."""

from datetime import timedelta

import workflows
from tests.validity.family import ROOT, show
from tests.validity.violation import Violation

_MOST_TURNS = 80
# Turns in a row in which nobody can help. Time passes in each, for timers and further attempts.
_TURNS_BEFORE_CANCELLING = 2
_TURNS_BEFORE_GIVING_UP = 12


def finish(world, people):
    world.log.append("everybody cooperates from here on")
    world.handlers.cooperates = True
    fruitless = 0
    for _ in range(_MOST_TURNS):
        world.work_until_idle()
        if all(run.ended_at for run in world.snapshot.runs.values()):
            return
        if _unblock(world, people) or _answer(world, people):
            fruitless = 0
            continue
        fruitless += 1
        if fruitless > _TURNS_BEFORE_GIVING_UP:
            break
        if fruitless > _TURNS_BEFORE_CANCELLING and world.snapshot.blocked:
            _cancel(world, people)
        world.log.append("70 minutes pass")
        world.worker.pass_time(timedelta(minutes=70))
    raise Violation("the run never ends", _live_runs(world.snapshot))


def _answer(world, people):
    """Returns whether anything was accepted."""
    snapshot = world.snapshot
    requests = snapshot.open_waits("approval")
    events = snapshot.open_waits("event")
    return (
        any(people.resubmit(run_path) for run_path in people.sent_back())
        or any(people.vote(workflows.approve, path, wait) for path, wait in requests)
        or any(people.complete(path, wait) for path, wait in snapshot.open_waits("task"))
        or any(people.send_event(path, wait) for path, wait in events)
    )


def _unblock(world, people):
    """Returns whether anything was accepted."""
    if not world.snapshot.blocked:
        return False
    if any(people.say_whether_it_happened(record) for record in people.steps_in_doubt()):
        return True
    if any(people.vouch(record) for record in people.outdated_steps()):
        return True
    if world.amount != world.snapshot.copy:
        people.edit(world.snapshot.copy, signal=True)
        return True
    return any(_repair(people, record) for record in people.failures())


def _repair(people, record):
    if "It was not called" in (record.progress["error"] or ""):  # nor would it be on a retry
        return people.set_result(record)
    return people.retry(record) or people.set_result(record)


def _cancel(world, people):
    world.reached.add("cancelled as a last resort")
    snapshot = world.snapshot
    blocked = snapshot.path_of(snapshot.blocked[0].id)
    if not people.cancel(ROOT):
        people.cancel(blocked)


def _live_runs(snapshot):
    return "; ".join(
        f"{show(snapshot.path_of(run.id))} is {run.status} ({run.reason or 'no reason given'})"
        for run in snapshot.runs.values()
        if run.ended_at is None
    )
