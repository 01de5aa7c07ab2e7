"""What the fields of a form need: downloading a file, and searching for a user."""

from types import SimpleNamespace
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _
from rest_framework import serializers

from workflows.api.arguments import Arguments, Id, Text
from workflows.api.base import Endpoint, operation
from workflows.exceptions import InvalidInput, NotFound
from workflows.graph.schema import FormField
from workflows.people import candidates
from workflows.reading import catalogue, files, requests
from workflows.reading.shapes import Shape

_MOST_PEOPLE = 20


class OneFile(Endpoint):
    @operation("get_file", refusals=(404,), gives_file=True)
    def get(self) -> Any:
        """Download a file, by the `id` that its value has."""
        return files.upload(self.viewer, self.kwargs["id"])


class SubjectFile(Endpoint):
    @operation("get_subject_file", refusals=(404,), gives_file=True)
    def get(self) -> Any:
        """Download a file of the run's subject, while it is the one that you were shown."""
        return files.subject_file(self.viewer.find_run(self.kwargs["id"]), self.kwargs["field"])


class PeopleSearch(Arguments):
    field = Text(help_text="A `user` field.")
    request = Id(required=False, help_text="The request that has the field.")
    workflow = Text(required=False, help_text="Or else the workflow whose input has it.")
    search = Text(required=False, allow_blank=True, help_text="Words in a name or a username.")


class Candidate(Shape):
    username = serializers.CharField()
    name = serializers.CharField()


class Candidates(Shape):
    results = Candidate(many=True)


class People(Endpoint):
    @operation("search_people", PeopleSearch, Candidates, refusals=(404,))
    def get(self, field: str, search: str = "", **where: Any) -> Any:
        """Find up to 20 of the people who can be picked for a `user` field."""
        declared = self._fields(**where).get(field)
        if declared is None or declared.type != "user":
            raise NotFound(_("There is no such field."))
        return SimpleNamespace(results=candidates.search(declared.among, search, _MOST_PEOPLE))

    def _fields(self, request: UUID | None = None, workflow: str = "") -> dict[str, FormField]:
        if bool(request) == bool(workflow):
            raise InvalidInput(_("Give either `request` or `workflow`."))
        if workflow:
            return catalogue.find_version(self.user, workflow).graph.header.input or {}
        sight, wait = self.viewer.find_request(request)
        node = requests.question(sight.run, wait).node
        return {**node.rejection_fields, **node.fields}
