"""Which workflows a user finds in a list, and which version of each is in force."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from django.db.models import QuerySet

from workflows.approvals import access, people
from workflows.authoring import registry
from workflows.engine.core.versions import current_graph
from workflows.exceptions import DefinitionError
from workflows.graph.structure import Graph
from workflows.models import Definition, DefinitionVersion


def may_read(user: Any) -> bool:
    """Whether they may read workflows' documents."""
    return access.holds(user, "view_definition") or access.holds(user, "add_definition")


def sees_all(user: Any) -> bool:
    """Anybody else finds only the workflows that are ``startable`` for them."""
    return may_read(user) or access.holds(user, "add_run")


def startable(user: Any) -> set[str]:
    """The workflows that name this user among their ``starters``."""
    stored = Definition.objects.filter(current__document__contains='"starters":')
    graphs = {
        name: Graph.load({**document, "nodes": {}})
        for name, document in stored.values_list("name", "current__document")
    }
    graphs |= {graph.name: graph for graph in _in_code()}
    graphs = {name: graph for name, graph in graphs.items() if graph.header.starters}
    person = people.load(user) if graphs else None
    return {name for name, graph in graphs.items() if access.may_start(person, graph)}


def visible(user: Any) -> QuerySet[Definition]:
    found = Definition.objects.exclude(current=None)
    return found if sees_all(user) else found.filter(name__in=startable(user))


def store_code() -> None:
    """A workflow that Python defines is stored when it is first used, and listing it is a use."""
    names = {graph.digest: graph.name for graph in _in_code()}
    stored = DefinitionVersion.objects.filter(pk__in=names).values_list("pk", flat=True)
    for digest in names.keys() - set(stored):
        current_graph(names[digest])


def current_versions(definitions: list[Definition]) -> list[DefinitionVersion]:
    """Those on which this process would start runs. Call ``store_code`` first."""
    in_code = {graph.name: graph.digest for graph in _in_code()}
    digests = [in_code.get(each.name, each.current_id) for each in definitions]
    found = DefinitionVersion.objects.select_related("definition").in_bulk(digests)
    return [found[digest] for digest in digests]


def _in_code() -> Iterator[Graph]:
    for workflow in registry.workflows.values():
        with suppress(DefinitionError):  # a system check reports it; the lists must stay up
            yield workflow.graph
