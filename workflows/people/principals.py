"""A *principal* names one or more people. This is the only code that reads or spells one.

It imports nothing of ours or Django's, so that a definition's schema can use it.
"""

from enum import StrEnum
from typing import Self


class Kind(StrEnum):
    # These hold whatever anybody is renamed to.
    ACCOUNT = "user"  # by primary key
    GROUP = "members"  # by primary key
    PERMISSION = "perm"  # app_label.codename
    ADDRESS = "email"  # somebody who decides by link

    # Names, which are bound to keys as soon as somebody has them.
    USERNAME = "username"
    GROUP_NAME = "group"
    ALIAS = "alias"  # a username or an address, in any case. It can bar, but never admit
    NOBODY = "nobody"  # a name from data that had no account, and admits no later one

    # Only in a definition.
    EXPRESSION = "from"
    HANDLER = "call"


# In a definition, `user:` is followed by a username. In a table, it is followed by a key.
WRITTEN = {
    "user": Kind.USERNAME,
    "group": Kind.GROUP_NAME,
    "perm": Kind.PERMISSION,
    "from": Kind.EXPRESSION,
    "call": Kind.HANDLER,
    "email": Kind.ADDRESS,
}
FIXED = (Kind.USERNAME, Kind.GROUP_NAME, Kind.PERMISSION, Kind.ADDRESS)  # need no run to read

_PREFIXES = {kind: prefix for prefix, kind in WRITTEN.items()}
_KINDS = {kind.value: kind for kind in Kind}


class Principal(str):
    """Its text is what is stored, so ``Principal(text)`` reads one from a table."""

    __slots__ = ()

    @classmethod
    def of(cls, kind: Kind, value: object) -> Self:
        return cls(f"{kind}:{str(value).lower() if kind == Kind.ADDRESS else value}")

    @classmethod
    def written(cls, text: str) -> Self:
        """As a definition or a setting has it. Raises ``ValueError``, saying what to write."""
        prefix, _, value = text.partition(":")
        kind, value = WRITTEN.get(prefix), value.strip()
        if kind is None or not value:
            known = ", ".join(f"{each}:" for each in WRITTEN)
            raise ValueError(
                f'"{text}" names nobody. Start it with one of {known}, as in "user:ana".'
            )
        if kind == Kind.PERMISSION and "." not in value:
            raise ValueError(f'write "{text}" as "perm:app_label.codename".')
        if kind == Kind.ADDRESS and ("@" not in value or len(value.split()) > 1):
            raise ValueError(f'"{value}" is not a mail address.')
        return cls.of(kind, value)

    @staticmethod
    def tidy(text: str) -> str:
        """A written principal without spaces round its value. Its case is the author's."""
        prefix, _, value = text.partition(":")
        return f"{prefix}:{value.strip()}"

    @staticmethod
    def kind_written(text: str) -> Kind | None:
        """``None`` for a bare name."""
        prefix, colon, _ = text.partition(":")
        return WRITTEN.get(prefix) if colon else None

    @property
    def kind(self) -> Kind:
        return _KINDS[self.partition(":")[0]]

    @property
    def value(self) -> str:
        return self.partition(":")[2]

    @property
    def as_written(self) -> str:
        return f"{_PREFIXES[self.kind]}:{self.value}"
