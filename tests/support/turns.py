"""A worker that is driven by hand, for tests in which ``drain()`` might never return."""

from workflows.engine.execution.runner import Runner


def work_until_idle(runner=None, *, most_turns=50):
    runner = runner or Runner()
    for _ in range(most_turns):
        planned = runner.plan(claim=True)
        runner._call_all(planned.claims)
        if not runner._deliver_messages(idle=True) and not planned.runs:
            return
    raise AssertionError(f"The worker is still busy after {most_turns} turns.")
