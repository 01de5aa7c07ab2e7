"""Which workflows a user finds in a list, and which version of each is in force."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from workflows.authoring import registry
from workflows.engine.core.versions import current_graph
from workflows.exceptions import DefinitionError, NotFound
from workflows.graph.structure import Graph
from workflows.graph.validation import warnings
from workflows.models import Definition, DefinitionVersion
from workflows.people import permissions, persons
from workflows.reading.requests import FieldView, field_views


@dataclass(frozen=True, kw_only=True)
class WorkflowSummary:
    name: str
    version: int
    title: str
    description: str
    published_at: datetime


@dataclass(frozen=True, kw_only=True)
class WorkflowView(WorkflowSummary):
    input: list[FieldView] | None
    subject: str | None
    can_start: bool
    document: dict[str, Any] | None
    warnings: list[str] | None


def may_read(user: Any) -> bool:
    """Whether they may read workflows' documents."""
    return permissions.holds(user, "view_definition") or permissions.holds(user, "add_definition")


def sees_all(user: Any) -> bool:
    """Anybody else finds only the workflows that are ``startable`` for them."""
    return may_read(user) or permissions.holds(user, "add_run")


def startable(user: Any) -> set[str]:
    """The workflows that name this user among their ``starters``."""
    stored = Definition.objects.filter(current__document__contains='"starters":["')
    graphs = {
        name: Graph.load({**document, "nodes": {}})
        for name, document in stored.values_list("name", "current__document")
    }
    graphs |= {graph.name: graph for graph in _in_code()}
    graphs = {name: graph for name, graph in graphs.items() if graph.header.starters}
    person = persons.load(user) if graphs else persons.NOBODY
    return {name for name, graph in graphs.items() if permissions.is_starter(person, graph)}


def visible(user: Any) -> QuerySet[Definition]:
    found = Definition.objects.exclude(current=None)
    return found if sees_all(user) else found.filter(name__in=startable(user))


def summaries(definitions: list[Definition]) -> list[WorkflowSummary]:
    """Of the versions on which this process would start runs."""
    in_code = {graph.name: graph for graph in _in_code()}
    stored = DefinitionVersion.objects.in_bulk([each.current_id for each in definitions])
    return [
        _summary(
            version_for(in_code[each.name])
            if each.name in in_code and in_code[each.name].digest != each.current_id
            else stored[each.current_id]
        )
        for each in definitions
    ]


def version_for(graph: Graph) -> DefinitionVersion:
    """Python's is stored by ``migrate``, a worker or its first run. Until then it is unsaved."""
    versions = DefinitionVersion.objects.filter(definition__name=graph.name)
    if stored := versions.filter(pk=graph.digest).first():
        return stored
    version = DefinitionVersion(
        digest=graph.digest, number=versions.count() + 1, document=graph.whole_document
    )
    version.graph = graph
    return version


def find_version(user: Any, name: str, number: int | None = None) -> DefinitionVersion:
    """By default, the one on which a run would start. Raises ``NotFound`` or ``NotAllowed``."""
    reads = may_read(user)
    try:
        graph = current_graph(name)
    except NotFound:  # its message names other workflows
        if reads:
            raise
        graph = None
    if graph is None or not (reads or not permissions.why_no_start(user, graph)):
        raise NotFound(_('There is no workflow "%s" that you may read or start.') % name)
    if number is None:
        return version_for(graph)
    if not reads:
        permissions.require(user, "view_definition")
    for version in DefinitionVersion.objects.filter(definition__name=name, number=number):
        return version
    raise NotFound(_("This workflow has no version %s.") % number)


def workflow_view(user: Any, version: DefinitionVersion) -> WorkflowView:
    header = version.graph.header
    return WorkflowView(
        **vars(_summary(version)),
        input=None if header.input is None else field_views(header.input, {}),
        subject=header.subject.model if header.subject else None,
        can_start=not permissions.why_no_start(user, current_graph(header.name)),
        document=version.graph.document if may_read(user) else None,
        warnings=[*map(str, warnings(version.graph))] or None if may_read(user) else None,
    )


def _summary(version: DefinitionVersion) -> WorkflowSummary:
    document = version.document
    return WorkflowSummary(
        name=document["name"],
        version=version.number,
        title=document["title"],
        description=document["description"],
        published_at=version.published_at,
    )


def _in_code() -> Iterator[Graph]:
    for workflow in registry.workflows.values():
        with suppress(DefinitionError):  # a system check reports it; the lists must stay up
            yield workflow.graph
