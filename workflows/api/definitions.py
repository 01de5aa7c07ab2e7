"""Workflows. Whoever may start one sees its form; its document takes ``view_definition``."""

from typing import Any

from django.utils.translation import gettext as _
from rest_framework import serializers

from workflows.api.arguments import Arguments, Moment, Text
from workflows.api.base import Endpoint, operation
from workflows.api.paging import Paged, Pager, page_of
from workflows.engine.commands.definitions import publish
from workflows.graph.values import vet_text
from workflows.people import permissions
from workflows.reading import catalogue
from workflows.reading.shapes import FormField, Shape, Value, Values, texts


class DefinitionSummary(Shape):
    name = serializers.CharField()
    version = serializers.IntegerField()
    title = serializers.CharField(allow_blank=True)
    description = serializers.CharField(allow_blank=True)
    published_at = Moment()


class Definition(DefinitionSummary):
    input = FormField(many=True, allow_null=True, help_text="Null: any JSON object.")
    subject = serializers.CharField(allow_null=True, help_text="The model that a run is about.")
    can_start = serializers.BooleanField()
    warnings = texts(required=False, help_text="What is allowed in its document, but seldom meant.")
    document = Values(
        required=False, allow_null=False, help_text="For those who may read or publish definitions."
    )


class Document(Arguments):
    """A definition, as a YAML or JSON file would hold it."""

    name = Text()
    title = serializers.CharField(required=False, allow_blank=True)
    description = serializers.CharField(required=False, allow_blank=True)
    input = Values(required=False)
    subject = Values(required=False)
    starters = Value(required=False)
    on_end = Text(required=False, allow_null=True)
    resubmit_within = Value(required=False)
    nodes = Values(allow_null=False)

    @classmethod
    def read(cls, data: Any) -> dict[str, Any]:
        return {"document": data}  # `publish` checks it, and reports every problem at once


class Version(Arguments):
    number = serializers.IntegerField(min_value=1, required=False, help_text="An earlier version.")


class Definitions(Endpoint):
    @operation("list_definitions", Paged, page_of(DefinitionSummary))
    def get(self, **query: Any) -> Any:
        """List the workflows that you may read or start, by name."""
        pager = Pager.take(self.request, query, "name")
        return pager.page([catalogue.visible(self.user)], catalogue.summaries)

    @operation("publish", Document, Definition, status=201, refusals=(409,))
    def post(self, document: Any) -> Any:
        """Publish a definition as the version on which new runs start. Needs `add_definition`."""
        permissions.require(self.user, "add_definition")
        return catalogue.workflow_view(self.user, publish(document, user=self.user))


class OneDefinition(Endpoint):
    @operation("get_definition", Version, Definition, refusals=(404,))
    def get(self, number: int | None = None) -> Any:
        """Read a workflow: the form that starts it, and its document if you may."""
        name = vet_text(self.kwargs["name"], _("The name"))
        return catalogue.workflow_view(self.user, catalogue.find_version(self.user, name, number))
