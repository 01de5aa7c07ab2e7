"""A run's stage: the moves between stages, and the one function that makes them."""

from enum import Enum, auto

from workflows.models import Run
from workflows.models.runs import Stage


class Move(Enum):
    SEND_BACK = auto()  # an approver returned the run to its requester
    RENEW = auto()  # it was resubmitted, or its subject was edited
    UNDO = auto()  # nothing is running any more, and the new round has been planned
    RESUME = auto()  # the new round begins, or was called off
    STOP = auto()  # a rejection or a timeout that no node tolerates
    CANCEL = auto()
    END = auto()  # every node has ended, so the outcome is known
    REOPEN = auto()  # a rewind takes the outcome back


BETWEEN_ROUNDS = (Stage.SENT_BACK, Stage.RENEWING, Stage.UNDOING)
MOVING = (Stage.FORWARD, Stage.STOPPED)
WINDING_UP = (Stage.CANCELLING, Stage.ENDING)

# For each move: the stages from which it can be made, and the stage to which it leads.
_MOVES: dict[Move, tuple[tuple[Stage, ...], Stage]] = {
    Move.SEND_BACK: ((Stage.FORWARD,), Stage.SENT_BACK),
    Move.RENEW: ((Stage.FORWARD, Stage.SENT_BACK), Stage.RENEWING),
    Move.UNDO: ((Stage.RENEWING,), Stage.UNDOING),
    Move.RESUME: (BETWEEN_ROUNDS, Stage.FORWARD),
    Move.STOP: ((Stage.FORWARD, *BETWEEN_ROUNDS), Stage.STOPPED),
    Move.CANCEL: ((*MOVING, *BETWEEN_ROUNDS), Stage.CANCELLING),
    Move.END: ((*MOVING, Stage.CANCELLING), Stage.ENDING),
    Move.REOPEN: ((Stage.ENDING,), Stage.FORWARD),
}


def allows(run: Run, move: Move) -> bool:
    return run.stage in _MOVES[move][0]


def make(run: Run, move: Move, outcome: str | None = None) -> None:
    """``outcome`` goes with ``END``. Any other move leaves the run live, with none."""
    if not allows(run, move):
        raise ValueError(f"A run that is {run.stage} cannot make the move {move.name}.")
    run.stage = _MOVES[move][1].value
    run.outcome = outcome
    run.ended_at = None


def is_succeeding(run: Run) -> bool:
    """Whether every node has ended well. ``on_end`` may still be to come."""
    return run.outcome == Run.Status.SUCCESS
