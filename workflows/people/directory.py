"""Looks people up: whom a name means now, whom a principal covers, and what to call it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, TypeVar
from uuid import UUID

from django.apps import apps
from django.contrib.auth import get_user_model
from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db.models import F, Manager, Model, QuerySet
from django.utils.translation import gettext as _

from workflows.db import accounts
from workflows.db.statements import Statement
from workflows.exceptions import InvalidInput
from workflows.graph.references import Account, Username
from workflows.graph.values import vet_text
from workflows.models import Decision, Run
from workflows.people import folding, persons
from workflows.people.folding import fold
from workflows.people.persons import Person
from workflows.people.principals import FIXED, Kind, Principal

T = TypeVar("T")
Lookup = Callable[[list[Principal]], Mapping[Principal, T]]

LONGEST_NAME = 240
_MOST_PATTERNS = 20  # for more names than this, reading every account's name is quicker


class Directory:
    """It asks about any number of people in a few queries, and remembers the answers.

    So keep one for no longer than a transaction or a page.
    """

    def __init__(self) -> None:
        self._keys: dict[Principal, Principal | None] = {}
        self._namesakes: dict[Principal, list[Principal]] = {}
        self._members: dict[Principal, list[Person]] = {}
        self._voters: dict[UUID, dict[str, Principal]] = {}

    def keys(self, names: Iterable[Principal]) -> dict[Principal, Principal]:
        """The key for each username or group's name that somebody has, exactly so."""
        wanted = [each for each in names if each.kind in (Kind.USERNAME, Kind.GROUP_NAME)]
        found = _remembering(self._keys, wanted, _keys, None)
        return {name: key for name, key in found.items() if key}

    def namesakes(self, names: Iterable[Principal]) -> dict[Principal, list[Principal]]:
        """All that a bar on each name covers: the group, or the accounts that have it as their
        username or their address, in any case."""
        return _remembering(self._namesakes, names, self._read_namesakes, [])

    def members(self, principals: Iterable[Principal]) -> dict[Principal, list[Person]]:
        """Everyone whom each principal names now. Their groups are not loaded."""
        return _remembering(self._members, principals, self._read_members, [])

    def voters_in(self, root: Run) -> dict[str, Principal]:
        """The accounts that have voted in this family, by the usernames that they had then."""
        if root.id not in self._voters:
            family = [root.id, *Run.objects.filter(root=root.id).values_list("id", flat=True)]
            votes = Decision.objects.filter(wait__run__in=family)
            self._voters[root.id] = {
                username: Principal(key)
                for usernames, *keys in votes.values_list("usernames", "actor", "voter")
                for username, key in zip(usernames, keys, strict=True)
                if Principal(key).kind == Kind.ACCOUNT
            }
        return self._voters[root.id]

    def _read_namesakes(self, names: list[Principal]) -> dict[Principal, list[Principal]]:
        groups = self.keys(name for name in names if name.kind == Kind.GROUP_NAME)
        personal = [
            each for each in names if each.kind in (Kind.USERNAME, Kind.ADDRESS, Kind.ALIAS)
        ]
        found = _accounts_known_as({fold(name.value) for name in personal})
        return {
            **{name: [key] for name, key in groups.items()},
            **{name: [*map(persons.account, found[fold(name.value)])] for name in personal},
        }

    def _read_members(self, principals: list[Principal]) -> dict[Principal, list[Person]]:
        keys = self.keys(principals)
        by_key = self.members(keys.values()) if keys else {}
        found = {name: by_key[key] for name, key in keys.items()}
        values = _by_kind(principals)
        for user in persons.users_with("pk", values[Kind.ACCOUNT]):
            found[persons.key_of(user)] = [persons.identify(user)]
        if values[Kind.GROUP] and accounts.has_field("groups"):
            members = persons.all_users().filter(groups__in=values[Kind.GROUP])
            for user in members.annotate(workflows_group=F("groups")):
                group = Principal.of(Kind.GROUP, user.workflows_group)
                found.setdefault(group, []).append(persons.identify(user))
        for name in values[Kind.PERMISSION] if accounts.has_field("groups") else ():
            found[Principal.of(Kind.PERMISSION, name)] = _holders(name)
        return found | {each.key: [each] for each in holders_of(values[Kind.ADDRESS])}


def holders_of(addresses: Collection[str]) -> list[Person]:
    """Whoever has a link that was sent to each of these."""
    known = _accounts_known_as(set(map(fold, addresses)))
    users = persons.users_with("pk", {key for keys in known.values() for key in keys})
    owners = defaultdict(list)
    for person in persons.load_many(users):
        owners[fold(person.email)].append(person)
    return [persons.holder_of(address, owners[fold(address)]) for address in addresses]


def person_for(key: Principal) -> Person:
    """An account or an address, as it is now."""
    if key.kind == Kind.ADDRESS:
        return holders_of([key.value])[0]
    return persons.load(persons.all_users().filter(pk=key.value).first())


def labels(principals: Collection[Principal]) -> dict[Principal, str]:
    """Each principal as people would say it."""
    values = _by_kind(principals)
    users = persons.users_with("pk", values[Kind.ACCOUNT])
    names = {persons.key_of(user): persons.name_of(user) for user in users}
    for key, name in _groups().filter(pk__in=values[Kind.GROUP]).values_list("pk", "name"):
        names[Principal.of(Kind.GROUP, key)] = name
    gone = {Kind.ACCOUNT: _("a deleted user"), Kind.GROUP: _("a deleted group")}

    def label(principal: Principal) -> str:
        if principal.kind == Kind.PERMISSION:
            return _("holders of %s") % principal.value
        return names.get(principal) or gone.get(principal.kind, principal.value)

    return {principal: label(principal) for principal in principals}


def is_permission(name: str) -> bool:
    return Principal.of(Kind.PERMISSION, name) in persons.principals_of(permission_named(name))


def principals_in(given: Any, kinds: Collection[Kind] = FIXED) -> list[Principal]:
    """For users, groups, usernames or texts of these ``kinds``: one, or any number.

    Names are not looked up. Raises ``InvalidInput``.
    """
    return list(dict.fromkeys(_principal(each, kinds) for each in _flatten(given)))


def find_account(typed: str) -> Any:
    """The one user whom a typed username or address means, or ``None``."""
    [exact, _none] = accounts.keys_by_name([typed.strip()], [])
    keys = list(exact.values()) or _accounts_known_as({fold(typed)})[fold(typed)]
    users = persons.users_with("pk", keys)
    if len(users) > 1:
        users = [user for user in users if user.is_active]
    return users[0] if len(users) == 1 else None


def find_people(given: Any) -> list[Principal]:
    """The keys for what somebody typed: usernames, accounts' addresses, groups, or written
    principals. Raises ``InvalidInput``, naming whatever matches nobody."""
    typed = [(each, _principal(each, FIXED)) for each in _flatten(given)]
    keys = Directory().keys(name for _each, name in typed)
    found = []
    for each, name in typed:
        is_bare = isinstance(each, str) and Principal.kind_written(each.strip()) is None
        key = keys.get(name) or _find(name, may_be_group=is_bare)
        if key is None:
            message = _('There is no single account, group or permission "%s".') % name.value
            if is_bare and "@" in name.value:
                address = Principal.of(Kind.ADDRESS, name.value).as_written
                message += " " + _('To mail a link to somebody else, write "%s".') % address
            raise InvalidInput(message, fields={"approvers": [message]})
        found.append(key)
    return list(dict.fromkeys(found))


def _find(name: Principal, *, may_be_group: bool) -> Principal | None:
    """For a name that no user or group has exactly."""
    if name.kind == Kind.PERMISSION:
        return name if is_permission(name.value) else None
    if name.kind not in (Kind.USERNAME, Kind.GROUP_NAME):
        return name
    if name.kind == Kind.USERNAME and (user := find_account(name.value)):
        return persons.key_of(user)
    if name.kind == Kind.USERNAME and not may_be_group:
        return None
    alike = _groups().filter(folding.equalling([fold(name.value)], ["name"]))
    groups = [group for group in alike if fold(group.name) == fold(name.value)]
    groups = [group for group in groups if group.name == name.value] or groups
    return Principal.of(Kind.GROUP, groups[0].pk) if len(groups) == 1 else None


def _remembering(
    known: dict[Principal, T], wanted: Iterable[Principal], look_up: Lookup[T], nothing: T
) -> dict[Principal, T]:
    wanted = list(wanted)
    if missing := [each for each in dict.fromkeys(wanted) if each not in known]:
        found = look_up(missing)
        known.update({each: found.get(each, nothing) for each in missing})
    return {each: known[each] for each in wanted}


def queries_for_keys(names: Iterable[Principal]) -> list[Statement]:
    values = _by_kind(names)
    return accounts.queries_by_name(values[Kind.USERNAME], values[Kind.GROUP_NAME])


def _keys(names: list[Principal]) -> dict[Principal, Principal | None]:
    values = _by_kind(names)
    users, groups = accounts.keys_by_name(values[Kind.USERNAME], values[Kind.GROUP_NAME])
    return {
        **{Principal.of(Kind.USERNAME, name): persons.account(key) for name, key in users.items()},
        **{
            Principal.of(Kind.GROUP_NAME, name): Principal.of(Kind.GROUP, key)
            for name, key in groups.items()
        },
    }


def _accounts_known_as(names: set[str]) -> dict[str, list[Any]]:
    """For each folded name, the primary keys of the users with that username or address."""
    found: dict[str, list[Any]] = defaultdict(list)
    if not names:
        return found
    model, users = get_user_model(), persons.all_users()
    columns = {*filter(accounts.has_field, (model.USERNAME_FIELD, model.get_email_field_name()))}
    if len(names) <= _MOST_PATTERNS:
        users = users.filter(folding.equalling(names, columns))
    for key, *texts in users.values_list("pk", *columns).iterator():
        for name in names.intersection(fold(str(text)) for text in texts if text):
            found[name].append(key)
    return found


def _holders(name: str) -> list[Person]:
    """Superusers hold only what was granted to them."""
    grants, users = permission_named(name), persons.all_users()
    direct = users.filter(user_permissions__in=grants)
    by_group = users.filter(groups__permissions__in=grants)
    return list({user.pk: persons.identify(user) for user in (*direct, *by_group)}.values())


def permission_named(name: str) -> QuerySet[Any]:
    app, _dot, codename = name.partition(".")
    return persons.permissions(content_type__app_label=app, codename=codename)


def _groups() -> QuerySet[Any]:
    return apps.get_model("auth.Group")._default_manager.all()


def _by_kind(principals: Iterable[Principal]) -> dict[Kind, list[str]]:
    values = defaultdict(list)
    for principal in principals:
        values[principal.kind].append(principal.value)
    return values


def _flatten(given: Any) -> Iterator[Any]:
    if isinstance(given, Manager):
        given = given.all()
    if isinstance(given, Iterable) and not isinstance(given, str | Mapping):
        for each in given:
            yield from _flatten(each)
    elif given is not None and given != "":
        yield given


def _principal(given: Any, kinds: Collection[Kind]) -> Principal:
    if isinstance(given, Person):
        return given.key
    if isinstance(given, Username | Account):  # the value of a `user` field
        return persons.account(given.account.pk if isinstance(given, Username) else given.pk)
    if isinstance(given, get_user_model()):
        return persons.key_of(given)
    if isinstance(given, Model) and given._meta.concrete_model is _groups().model:
        return Principal.of(Kind.GROUP, given.pk)
    text = vet_text(given, _("An approver's name"), LONGEST_NAME).strip()
    if Principal.kind_written(text) not in kinds:
        return Principal.of(Kind.USERNAME, text)
    try:
        principal = Principal.written(text)
        if principal.kind == Kind.ADDRESS:
            validate_email(principal.value)
    except ValueError as error:
        raise InvalidInput(str(error)) from None
    except ValidationError:
        raise InvalidInput(_('"%s" is not a mail address.') % principal.value) from None
    return principal
