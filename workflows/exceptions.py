"""Every refusal that a caller can meet. Each has a stable ``code`` and an HTTP ``status``."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass


class WorkflowError(Exception):
    """The base of every refusal. Its message is fit to show to the person who was refused."""

    code = "error"
    status = 400

    def __init__(self, message: str, *, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code or self.code


@dataclass(frozen=True)
class Problem:
    """One fault in a definition: the keys that lead to it, and what to do about it."""

    path: tuple[str | int, ...]
    message: str

    @property
    def place(self) -> str:
        return ".".join(map(str, self.path))

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.path else self.message


class DefinitionError(WorkflowError):
    """A definition was refused. ``problems`` holds everything that is wrong with it."""

    code = "invalid_definition"

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list(problems)
        super().__init__("\n".join(map(str, self.problems)))


class InvalidInput(WorkflowError):
    """A value was refused. ``fields`` maps each field at fault to its messages."""

    code = "invalid_input"

    def __init__(
        self,
        message: str,
        *,
        code: str | None = None,
        fields: Mapping[str, Sequence[str]] | None = None,
    ) -> None:
        super().__init__(message, code=code)
        self.fields = {name: list(messages) for name, messages in (fields or {}).items()}


class NotAllowed(WorkflowError):
    """This person may not do this."""

    code = "not_allowed"
    status = 403


class NotFound(WorkflowError):
    """There is no such workflow, run, node or wait."""

    code = "not_found"
    status = 404


class Conflict(WorkflowError):
    """The request made sense once, but the run has moved on."""

    code = "conflict"
    status = 409
