"""What a command asks of the planner. Instructions are kept, in order, on the family's root."""

from dataclasses import dataclass
from typing import Any, get_args
from uuid import UUID


@dataclass(frozen=True)
class Look:
    """Something was written in this child run."""

    run: UUID


@dataclass(frozen=True)
class TakeOver:
    """This worker is gone, so its steps need not wait for their lease to run out."""

    run: UUID
    worker: UUID
    blameless: bool = False  # it was stopped on purpose, so none of them is a suspect


@dataclass(frozen=True)
class CompareSubject:
    """The subject may have changed."""


@dataclass(frozen=True)
class Recount:
    """Somebody whom this request names has left."""

    run: UUID
    wait: UUID


@dataclass(frozen=True)
class Retry:
    run: UUID
    node: str


@dataclass(frozen=True)
class SendBack:
    """An approver has returned the run to a node upstream."""

    run: UUID
    to: str


@dataclass(frozen=True)
class SetResult:
    run: UUID
    node: str
    result: Any


@dataclass(frozen=True)
class SettleDoubt:
    """Whether a step whose call was lost had its effect."""

    run: UUID
    node: str
    happened: bool
    result: Any


@dataclass(frozen=True)
class Vouch:
    """For an outdated step: its result, or with ``happened`` false, that its failure stands."""

    run: UUID
    node: str
    happened: bool
    result: Any


Repairing = Retry | SetResult | SettleDoubt | Vouch
Instruction = Look | TakeOver | CompareSubject | Recount | SendBack | Repairing

# A class's name and fields are stored, so changing either needs a migration.
_KINDS = {kind.__name__: kind for kind in get_args(Instruction)}


class UnknownInstruction(Exception):
    """A newer release wrote it. The run waits, untouched, for a worker of that release."""


def write(instruction: Instruction) -> dict[str, Any]:
    return {"do": type(instruction).__name__, **vars(instruction)}


def read(stored: dict[str, Any]) -> Instruction:
    fields = dict(stored)
    try:
        instruction: Instruction = _KINDS[fields.pop("do")](**fields)
    except (KeyError, TypeError):
        message = f'Only a newer worker can follow the instruction "{stored.get("do")}".'
        raise UnknownInstruction(message) from None
    return instruction
