"""Values that stand for something outside the run: an account, or a file that was uploaded."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, Self

_OPENER = -1  # in a `deepcopy` memo, whose other keys are ids


@dataclass(frozen=True)
class Account:
    """The value of a ``user`` field. It means the same person, whatever they are renamed to."""

    pk: str
    username: str = field(compare=False)  # as it was when they were picked

    def __str__(self) -> str:
        return self.username


class Username(str):
    """An account, as expressions see it."""

    account: Account

    @classmethod
    def of(cls, account: Account) -> Self:
        name = cls(account.username)
        name.account = account
        return name


@dataclass(frozen=True)
class StoredFile:
    """The value of a ``file`` field."""

    id: str = field(compare=False)
    name: str
    size: int
    sha256: str

    def __str__(self) -> str:
        return self.name

    def __getitem__(self, key: str) -> Any:
        return vars(self)[key]

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return memo[_OPENER](self) if _OPENER in memo else self


def copy_with_files(value: Any, opener: Callable[[StoredFile], Any]) -> Any:
    """A deep copy, in which each stored file is replaced by what ``opener`` makes of it."""
    return deepcopy(value, {_OPENER: opener})
