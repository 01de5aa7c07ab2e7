"""The same workloads on each engine, each through its own public interface."""

from abc import ABC, abstractmethod
from contextlib import ExitStack
from typing import Any


class Contender(ABC):
    """Starts its workers in ``stack``. A handle is whatever identifies a run to it."""

    @abstractmethod
    def __init__(self, url: str, stack: ExitStack) -> None: ...

    @abstractmethod
    def start(self, workflow: str, number: int) -> Any: ...

    @abstractmethod
    def approve(self, handle: Any) -> None: ...

    @abstractmethod
    def paused(self) -> int: ...

    @abstractmethod
    def finished(self) -> int: ...

    @abstractmethod
    def result(self, handle: Any) -> Any: ...

    def define(self, workflow: str, size: int) -> None:  # noqa: B027
        """Untimed: whatever must exist before a chain or a fan-out of this size can start."""

    def prepare_for_calls(self) -> None:  # noqa: B027
        """Untimed: change to the settings that suit steps which wait. No other workload follows."""

    def open_inbox(self) -> None:  # noqa: B027
        """Untimed: learn what there is to approve, as an approver's screen would."""

    def start_all(self, numbers: range) -> list[Any]:
        return [self.start("approval", number) for number in numbers]

    def approve_all(self, handles: list[Any]) -> None:
        for handle in handles:
            self.approve(handle)
