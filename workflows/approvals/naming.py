"""Turns the people that a definition or an operator names into principals, and back."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db.models import Manager, Model
from django.utils.translation import gettext as _

from workflows.approvals import people
from workflows.exceptions import InvalidInput
from workflows.graph import expressions
from workflows.graph.values import vet_text

_STATIC = ("user:", "group:", "perm:", "email:")


def resolve(
    named: Iterable[str],
    scope: Mapping[str, Any],
    called: Mapping[str, list[str]],
    accounts: Mapping[str, str],
) -> list[str]:
    """The principals for a node's option.

    ``called`` holds what its ``call:`` handlers gave. ``accounts`` has the primary key of each
    user whom the run knows by a username that may since have changed.
    """
    found: list[str] = []
    for each in named:
        kind, _, value = each.partition(":")
        if kind == "call":
            found += map(_as_of_now, called[value])
        elif kind == "from":
            # A run's data can name individuals only, so a requester cannot name a whole group.
            for name in _flatten(expressions.evaluate(value, scope)):
                if isinstance(name, str) and name in accounts:
                    found.append(f"user:{accounts[name]}")
                else:
                    found.append(_as_of_now(_principal(name, ("email:",))))
        else:
            found += principals(each)
    return list(dict.fromkeys(found))


def _as_of_now(principal: str) -> str:
    """A name from data or code that has no account now must not admit whoever registers it."""
    kind, _colon, value = principal.partition(":")
    return f"nobody:{value}" if kind == "username" else principal


def widened(excluded: list[str]) -> list[str]:
    """An exclusion must not miss for a slip of spelling, as nobody would notice.

    A name also bars the accounts that have it in another case, or as their address. It may match
    none: the author of a change need not have an account. A group or a permission must exist.
    """
    found = list(excluded)
    for principal in excluded:
        kind, _colon, value = principal.partition(":")
        if kind in ("username", "nobody"):
            found += [f"username:{value}", *people.known_as(value)]
        elif kind in ("group", "perm") and not people.exists(principal):
            raise InvalidInput(_('"%s" is excluded, but does not exist.') % principal)
    return found


def principals(given: Any) -> list[str]:
    """Principals for users, usernames or ``kind:name`` texts: one, or any number."""
    return list(dict.fromkeys(_principal(each, _STATIC) for each in _flatten(given)))


def _flatten(given: Any) -> Iterator[Any]:
    if isinstance(given, Manager):
        given = given.all()
    if isinstance(given, Iterable) and not isinstance(given, str | Mapping):
        for each in given:
            yield from _flatten(each)
    elif given is not None and given != "":
        yield given


def _principal(given: Any, kinds: tuple[str, ...]) -> str:
    if isinstance(given, get_user_model()):
        return people.key_of(given)
    if isinstance(given, Model) and given._meta.label == "auth.Group":
        return f"group:{given}"
    text = vet_text(given, _("An approver's name"), 240).strip()
    kind, _colon, value = text.partition(":") if text.startswith(kinds) else ("user", "", text)
    value = value.strip()
    if kind == "email":
        try:
            validate_email(value)
        except ValidationError:
            raise InvalidInput(_('"%s" is not a mail address.') % value) from None
        return f"email:{value.lower()}"
    if kind != "user":
        return f"{kind}:{value}"
    # Bound to the account, so that a later change of username moves no authority.
    accounts = people.named_by(f"username:{value}")
    return accounts[0].key if accounts else f"username:{value}"


def label(principal: str) -> str:
    """A principal as people would say it."""
    kind, _colon, value = principal.partition(":")
    if kind == "user":
        return next((person.name for person in people.named_by(principal)), _("a deleted user"))
    return _("holders of %s") % value if kind == "perm" else value
