"""Workflows. Whoever may start one sees its form; its document takes ``view_definition``."""

from typing import Any

from django.utils.translation import gettext as _
from rest_framework import serializers

from workflows import models
from workflows.api.approvals import FormField, show_fields
from workflows.api.base import Endpoint, operation
from workflows.api.paging import Paged, Pager, page_of
from workflows.api.shapes import Arguments, Moment, Shape, Text, Value, Values
from workflows.approvals import access
from workflows.engine.commands.definitions import publish
from workflows.engine.core.versions import current_graph
from workflows.exceptions import NotFound
from workflows.graph.values import vet_text
from workflows.reading import catalogue


class DefinitionSummary(Shape):
    name = serializers.CharField(source="definition.name")
    version = serializers.IntegerField(source="number")
    title = serializers.CharField(source="document.title", default="")
    description = serializers.CharField(source="document.description", default="")
    published_at = Moment()


class Definition(DefinitionSummary):
    input = FormField(many=True, allow_null=True, help_text="Null: any JSON object.")
    subject = serializers.CharField(allow_null=True, help_text="The model that a run is about.")
    can_start = serializers.BooleanField()
    document = Values(required=False, help_text="For those who may read or publish definitions.")


class Document(Arguments):
    """A definition, as a YAML or JSON file would hold it."""

    name = Text()
    title = serializers.CharField(required=False, allow_blank=True)
    description = serializers.CharField(required=False, allow_blank=True)
    input = Values(required=False)
    subject = Values(required=False)
    starters = Value(required=False)
    on_end = Text(required=False, allow_null=True)
    nodes = Values(allow_null=False)

    @classmethod
    def read(cls, data: Any) -> dict[str, Any]:
        return {"document": data}  # `publish` checks it, and reports every problem at once


class Version(Arguments):
    number = serializers.IntegerField(min_value=1, required=False, help_text="An earlier version.")


def _show(version: models.DefinitionVersion, user: Any) -> dict[str, Any]:
    header = version.graph.header
    return {
        **DefinitionSummary(version).data,
        "input": None if header.input is None else show_fields(header.input, {}),
        "subject": header.subject and header.subject.model,
        "can_start": access.may_start(user, current_graph(header.name)),
        **({"document": version.document} if catalogue.may_read(user) else {}),
    }


class Definitions(Endpoint):
    @operation("list_definitions", Paged, page_of(DefinitionSummary))
    def get(self, **query: Any) -> Any:
        """List the workflows that you may read or start, by name."""
        pager = Pager.take(self.request, query, "name")
        catalogue.store_code()
        return pager.page([catalogue.visible(self.user)], _list)

    @operation("publish", Document, Definition, status=201, refusals=(409,))
    def post(self, document: Any) -> Any:
        """Publish a definition as the version on which new runs start. Needs `add_definition`."""
        access.require(self.user, "add_definition")
        return _show(publish(document, user=self.user), self.user)


class OneDefinition(Endpoint):
    @operation("get_definition", Version, Definition, refusals=(404,))
    def get(self, number: int | None = None) -> Any:
        """Read a workflow: the form that starts it, and its document if you may."""
        name, reads = vet_text(self.kwargs["name"], _("The name")), catalogue.may_read(self.user)
        try:
            graph = current_graph(name)
        except NotFound:
            if reads:
                raise
            graph = None
        if graph is None or not (reads or access.may_start(self.user, graph)):
            raise NotFound(_('There is no workflow "%s" that you may read or start.') % name)
        versions = models.DefinitionVersion.objects.filter(definition__name=name)
        if number and not reads:
            access.require(self.user, "view_definition")
        found = versions.filter(number=number) if number else versions.filter(pk=graph.digest)
        for each in found.select_related("definition"):
            return _show(each, self.user)
        raise NotFound(_("This workflow has no version %s.") % number)


def _list(definitions: list[models.Definition]) -> Any:
    return DefinitionSummary(catalogue.current_versions(definitions), many=True).data
