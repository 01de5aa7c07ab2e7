from collections.abc import Iterator, Mapping
from typing import Any

from django.utils.translation import gettext as _

from workflows.approvals import people
from workflows.authoring import checking, registry
from workflows.engine import watching
from workflows.engine.transactions import atomically
from workflows.exceptions import Conflict, NotFound, Problem
from workflows.graph.schema import Child
from workflows.graph.structure import Graph
from workflows.graph.validation.spelling import suggest
from workflows.graph.values import vet_text
from workflows.models import Definition, DefinitionVersion, sql
from workflows.models.definitions import graph_of


def publish(document: Mapping[str, Any], *, user: Any = None) -> DefinitionVersion:
    """Check a document, and make it the version on which new runs start.

    The same content is the same version, and live runs stay on theirs. ``user`` is recorded.
    Raises ``DefinitionError`` with every problem, or ``Conflict`` if code defines the name.
    """
    graph = validate(document)
    if graph.name in registry.workflows:
        message = _('"%s" is defined in Python. Change it there, or publish under another name.')
        raise Conflict(message % graph.name, code="defined_in_code")
    return atomically(lambda: _store(graph, user))


def validate(document: Any) -> Graph:
    """All that ``publish`` checks, with nothing stored. Raises ``DefinitionError``."""
    return checking.check(document, _children)


def publish_code() -> None:
    """Store the workflows that this process defines in Python, so that pages can list them."""
    for workflow in registry.workflows.values():
        atomically(lambda: _store(workflow.graph, None))  # noqa: B023


def current_graph(name: str) -> Graph:
    """The stored version on which a run of this workflow would start. Raises ``NotFound``."""
    vet_text(name, _("The workflow's name"))
    if name in registry.workflows:
        graph = registry.workflows[name].graph
        versions = sql.table(DefinitionVersion).name
        if not sql.fetch(f"SELECT 1 FROM {versions} WHERE digest = %s", [graph.digest]):
            atomically(lambda: _store(graph, None))
        return graph
    query = f"SELECT current_id FROM {sql.table(Definition).name} WHERE name = %s"
    for (digest,) in sql.fetch(query, [name]):
        return graph_of(digest)
    remedy = suggest(name, _names(), _("Define it in an app's workflows.py, or publish it."))
    raise NotFound(
        _('There is no workflow "%(name)s". %(remedy)s') % {"name": name, "remedy": remedy}
    )


def _store(graph: Graph, user: Any) -> DefinitionVersion:
    definition, _new = Definition.objects.select_for_update().get_or_create(name=graph.name)
    version = definition.versions.filter(pk=graph.digest).first() or definition.versions.create(
        digest=graph.digest,
        number=definition.versions.count() + 1,
        document=graph.document,
        published_by=people.name_of(user) if user else "",
    )
    definition.current = version
    definition.save(update_fields=["current"])
    watching.watch(graph)
    return version


def _names() -> list[str]:
    return [*registry.workflows, *Definition.objects.values_list("name", flat=True)]


def _children(graph: Graph) -> Iterator[Problem]:
    children = {name: node for name, node in graph.nodes.items() if isinstance(node, Child)}
    known = {graph.name, *_names()} if children else set()
    for name, node in children.items():
        if node.workflow not in known:
            remedy = suggest(node.workflow, known, "Publish it first.")
            message = f'there is no workflow "{node.workflow}". {remedy}'
            yield Problem(("nodes", name, "workflow"), message)
