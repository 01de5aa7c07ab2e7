"""Which workflows a user finds in the admin, and which version of each is in force."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from django.http import Http404, HttpRequest

from workflows.approvals import access, people
from workflows.authoring import registry
from workflows.engine.commands.definitions import current_graph
from workflows.exceptions import DefinitionError
from workflows.graph.structure import Graph
from workflows.models import Definition, DefinitionVersion


def may_read(user: Any) -> bool:
    return access.holds(user, "view_definition") or access.holds(user, "add_definition")


def startable(request: HttpRequest) -> set[str]:
    """The workflows that name this user among their ``starters``. The sidebar asks many times."""
    if "_workflows_startable" not in vars(request):
        stored = Definition.objects.filter(current__document__contains='"starters":')
        graphs = {
            name: Graph.load({**document, "nodes": {}})
            for name, document in stored.values_list("name", "current__document")
        }
        graphs |= {graph.name: graph for graph in _in_code()}
        graphs = {name: graph for name, graph in graphs.items() if graph.header.starters}
        person = people.load(request.user) if graphs else None
        found = {name for name, graph in graphs.items() if access.may_start(person, graph)}
        vars(request)["_workflows_startable"] = found
    return set(vars(request)["_workflows_startable"])


def store_code() -> None:
    """A workflow that Python defines is stored when it is first used, and listing it is a use."""
    names = {graph.digest: graph.name for graph in _in_code()}
    stored = DefinitionVersion.objects.filter(pk__in=names).values_list("pk", flat=True)
    for digest in names.keys() - set(stored):
        current_graph(names[digest])


def version_of(definition: Definition, number: str | None = None) -> DefinitionVersion:
    """By default, the one on which a run would start."""
    if number is None:
        return definition.versions.get(pk=current_graph(definition.name).digest)
    try:
        return definition.versions.get(number=int(number))
    except (ValueError, DefinitionVersion.DoesNotExist):
        raise Http404 from None


def _in_code() -> Iterator[Graph]:
    for workflow in registry.workflows.values():
        with suppress(DefinitionError):  # a system check reports it; the admin must stay up
            yield workflow.graph
