"""How the names in a run's definition and data become keys, so that no rename changes who decides.

They are bound when a round begins, and kept in the root's ``names``:

``keys``  for each approver's name, whom it meant when a round last began
``bars``  for each excluded name or address, everybody who has been found to have it in this run

A name that only a result gives is bound when its request opens.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from django.utils.functional import cached_property
from django.utils.translation import gettext as _

from workflows.authoring.subjects import copy_in
from workflows.db.statements import Statement
from workflows.exceptions import InvalidInput
from workflows.graph import expressions
from workflows.graph.expressions import Reading
from workflows.graph.schema import Asking, Repeatable
from workflows.graph.structure import Graph
from workflows.models import Run
from workflows.people import persons
from workflows.people.directory import Directory, is_permission, principals_in, queries_for_keys
from workflows.people.folding import fold
from workflows.people.principals import Kind, Principal

Bars = Mapping[Principal, list[Principal]]

_FROM_DATA = (Kind.ADDRESS,)  # besides usernames, so that a requester cannot name a whole group


@dataclass
class _Sources:
    """Where a family's approvers, or its bars, come from."""

    names: list[Principal] = field(default_factory=list)
    readings: set[Reading] = field(default_factory=set)  # of the root's values

    def names_in(self, root: Run) -> list[Principal]:
        found = list(self.names)
        for variable, name in sorted(self.readings, key=str):
            values = {"input": root.input, "subject": root.subject_values}.get(variable) or {}
            for each in values if name is None else [name]:
                if variable == "input" or each not in (root.subject_keys or {}):
                    found += _names_within(values.get(each))
        return found


def bind(roots: Sequence[Run], graphs: tuple[Graph, ...], directory: Directory) -> None:
    """As a round of these runs begins. ``graphs``: their own, and then their sub-workflows'."""
    asking, barring = _sources_of(graphs)
    asked = [asking.names_in(root) for root in roots]
    # An address is barred along with its owner, even if they then take another.
    barred = [
        [*barring.names_in(root), *(name for name in names if name.kind == Kind.ADDRESS)]
        for root, names in zip(roots, asked, strict=True)
    ]
    keys = directory.keys(name for names in asked for name in names)
    bars = directory.namesakes(name for names in barred for name in names)
    for root, approvers, excluded in zip(roots, asked, barred, strict=True):
        # A name that nobody has any more still means whoever had it.
        if found := {name: keys[name] for name in approvers if name in keys}:
            root.names = {**(root.names or {}), "keys": {**_stored(root, "keys"), **found}}
        remember_bars(root, {name: bars[name] for name in excluded})


@lru_cache(maxsize=128)
def queries_for_written_approvers(graphs: tuple[Graph, ...]) -> list[Statement]:
    """What ``bind`` asks first, unless the run's values name people too."""
    asking, _barring = _sources_of(graphs)
    return [] if asking.readings else queries_for_keys(dict.fromkeys(asking.names))


def remember_bars(root: Run, bars: Bars) -> bool:
    """Returns whether any was new."""
    known = _stored(root, "bars")
    new = {name: keys for name, keys in bars.items() if not set(keys) <= {*known.get(name, ())}}
    for name, keys in new.items():
        known[name] = sorted({*keys, *known.get(name, ())})
    if new:
        root.names = {**(root.names or {}), "bars": known}
    return bool(new)


def former_owners(root: Run, name: Principal) -> list[Principal]:
    return [Principal(key) for key in _stored(root, "bars").get(name, ())]


class _Name(NamedTuple):
    name: Principal
    key: Principal | None = None  # if it is known without a look
    is_written: bool = False  # in the definition itself
    is_fresh: bool = False  # a result or a handler has only now given it


@dataclass(kw_only=True)
class Naming:
    """The people of one request that is about to open. Raises ``InvalidInput``."""

    node: Asking
    run: Run
    variables: Mapping[str, Any]
    called: Mapping[str, list[str]]  # what its `call:` handlers gave
    directory: Directory

    def approvers(self, option: str) -> list[Principal]:
        names, bound = self._names(option), _stored(self.run.outermost, "keys")
        unknown = [each for each in names if not each.key]
        unbound = [each.name for each in unknown if each.is_fresh or each.name not in bound]
        now = self.directory.keys(unbound)
        found = []
        for name, key, is_written, is_fresh in names:
            earlier = Principal(bound[name]) if name in bound else None
            key = key or (now.get(name, earlier) if is_fresh else earlier or now.get(name))
            if key is None and name.kind == Kind.USERNAME and not is_written:
                key = Principal.of(Kind.NOBODY, name.value)
            found.append(key or name)
        return list(dict.fromkeys(found))

    def excluded(self) -> list[Principal]:
        """An exclusion must not miss for a slip of spelling, as nobody would notice."""
        found, root = [], self.run.outermost
        for name, key, is_written, _is_fresh in self._exclusions:
            namesakes = self.bars[name]
            if key:  # its namesakes count only while it still has the name
                found += namesakes if key in namesakes else [key]
                continue
            covered = [*former_owners(root, name), *namesakes]
            if name.kind not in (Kind.USERNAME, Kind.GROUP_NAME):
                covered.append(name)
            is_missing = not covered and name not in _stored(root, "bars")
            if name.kind == Kind.PERMISSION:
                is_missing = not is_permission(name.value)
            # A name from data may match nobody: the author of a change need not have an account.
            if is_missing and (is_written or name.kind != Kind.USERNAME):
                raise InvalidInput(_('"%s" is excluded, but does not exist.') % name.as_written)
            found += covered or [Principal.of(Kind.ALIAS, fold(name.value))]
        return list(dict.fromkeys(found))

    @cached_property
    def bars(self) -> Bars:
        """Who has each excluded name now."""
        return self.directory.namesakes(each.name for each in self._exclusions)

    @cached_property
    def _exclusions(self) -> list[_Name]:
        return self._names("exclude")

    def _names(self, option: str) -> list[_Name]:
        found = []
        for written in self.node.people[option]:
            if written.kind == Kind.HANDLER:
                given = self.called[written.value]
                found += [_Name(Principal(each), is_fresh=True) for each in given]
            elif written.kind == Kind.EXPRESSION:
                found += self._evaluate(written.value)
            else:
                found.append(_Name(written, is_written=True))
        return found

    def _evaluate(self, source: str) -> list[_Name]:
        root, read = self.run.outermost, {each for each, _field in _readings(self.node, source)}
        if self.run.parent_id and "input" in read:
            read |= {"subject", "requester"}  # its parent may have passed either on
        known = copy_in(root).accounts if "subject" in read else {}
        if "requester" in read and root.requester_id is not None and root.requester_username:
            known[root.requester_username] = str(root.requester_id)
        keys = {username: persons.account(pk) for username, pk in known.items()}
        if "results" in read:  # an approval's result has the usernames of its voters at the time
            keys = {**self.directory.voters_in(root), **keys}
        is_fresh = "results" in read and read.isdisjoint(("input", "subject"))
        return [
            _Name(name, key=keys.get(name.value), is_fresh=is_fresh)
            for name in principals_in(expressions.evaluate(source, self.variables), _FROM_DATA)
        ]


def _stored(root: Run, part: str) -> dict[str, Any]:
    return (root.names or {}).get(part, {})  # type: ignore[no-any-return]


@lru_cache(maxsize=128)
def _sources_of(graphs: tuple[Graph, ...]) -> tuple[_Sources, _Sources]:
    root = graphs[0]
    passed_on = {
        reading
        for node in root.children.values()
        for source in node.input.values()
        for reading in _readings(node, source)
    }
    asking, barring = _Sources(), _Sources()
    for index, graph in enumerate(graphs):
        for node in graph.asking.values():
            for option, people in node.people.items():
                sources = barring if option == "exclude" else asking
                for each in people:
                    if each.kind == Kind.EXPRESSION:
                        sources.readings |= passed_on if index else _readings(node, each.value)
                    elif each.kind not in (Kind.HANDLER, Kind.PERMISSION):
                        sources.names.append(each)
    return asking, barring


def _readings(node: Repeatable, source: str) -> set[Reading]:
    """An item comes from whatever its list does."""
    found = set(expressions.readings(source))
    if node.for_each and any(variable == "item" for variable, _field in found):
        found |= expressions.readings(node.for_each)
    return found


def _names_within(value: Any) -> Iterator[Principal]:
    """Each text that an expression might pick out of this value as a name."""
    if isinstance(value, str):
        with suppress(InvalidInput):
            yield from principals_in(value, _FROM_DATA)
    elif isinstance(value, Iterable):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _names_within(each)
