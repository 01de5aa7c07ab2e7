"""Which version of a workflow a run starts on."""

from typing import Any

from django.utils.translation import gettext as _

from workflows.authoring import registry
from workflows.db import queries
from workflows.db.transactions import atomically
from workflows.engine.core import watching
from workflows.exceptions import DefinitionError, NotFound
from workflows.graph.spelling import suggest
from workflows.graph.structure import Graph
from workflows.graph.values import vet_text
from workflows.models import Definition, DefinitionVersion, Run
from workflows.models.definitions import graph_of
from workflows.people import persons


def current_graph(name: str) -> Graph:
    """The version on which a run would start. It may not be stored yet. Raises ``NotFound``."""
    vet_text(name, _("The workflow's name"))
    if name in registry.workflows:
        return registry.workflows[name].graph
    if published := published_graph(name):
        return published
    remedy = suggest(name, names(), _("Define it in an app's workflows.py, or publish it."))
    raise NotFound(
        _('There is no workflow "%(name)s". %(remedy)s') % {"name": name, "remedy": remedy}
    )


def stored_graph(name: str) -> Graph:
    """As ``current_graph``, for starting a run. Python's is stored when it is first used."""
    graph = current_graph(name)
    if name in registry.workflows and not queries.is_version_stored(graph.digest):
        atomically(lambda: store(graph, None))
    return graph


def published_graph(name: str) -> Graph | None:
    digest = queries.current_digest(name)
    return graph_of(digest) if digest else None


def child_versions(root: Graph) -> dict[str, str]:
    """The current version of each sub-workflow, at any depth, for a run to keep."""
    found: dict[str, str] = {}
    todo = [root]
    while todo:
        for name in {node.workflow for node in todo.pop().children.values()} - found.keys():
            try:
                graph = root if name == root.name else stored_graph(name)
            except (NotFound, DefinitionError):
                continue  # its node will fail, and can be retried once the workflow is there
            found[name] = graph.digest
            todo.append(graph)
    return found


def child_graph(root: Run, name: str) -> Graph:
    """The version that this family uses. Raises ``NotFound``."""
    digest = (root.child_versions or {}).get(name)
    return graph_of(digest) if digest else stored_graph(name)


def family_graphs(graph: Graph, root: Run) -> tuple[Graph, ...]:
    """A root's own graph, and then those of its sub-workflows."""
    return (graph, *map(graph_of, (root.child_versions or {}).values()))


def store(graph: Graph, user: Any) -> DefinitionVersion:
    definition, _new = Definition.objects.select_for_update().get_or_create(name=graph.name)
    version = definition.versions.filter(pk=graph.digest).first() or definition.versions.create(
        digest=graph.digest,
        number=definition.versions.count() + 1,
        document=graph.whole_document,
        published_by=persons.name_of(user) if user else "",
        publisher=persons.key_of(user) if user else None,
    )
    definition.current = version
    definition.save(update_fields=["current"])
    watching.watch(graph)
    return version


def names() -> list[str]:
    return [*registry.workflows, *Definition.objects.values_list("name", flat=True)]
