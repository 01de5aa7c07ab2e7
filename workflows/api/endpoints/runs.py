"""Listing and starting runs."""

import hashlib
from typing import Any

from django.apps import apps
from django.contrib.auth import get_permission_codename
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from rest_framework import serializers

from workflows import clock
from workflows.api.base import Endpoint, operation
from workflows.api.endpoints.run import BULKY, Run, RunHead, show_run
from workflows.api.paging import Paged, Pager, page_of
from workflows.api.shapes import Arguments, Choice, Key, Moment, Text, Values
from workflows.approvals import access, people
from workflows.approvals.sight import Sight
from workflows.authoring import subjects
from workflows.engine import due
from workflows.engine.commands.start import start
from workflows.engine.core.versions import current_graph
from workflows.exceptions import NotAllowed, NotFound
from workflows.graph.schema import Subject
from workflows.graph.structure import Graph
from workflows.graph.values import vet_text
from workflows.models.runs import RunStatus


class RunSummary(RunHead):
    version = serializers.IntegerField(source="version.number")
    requester = serializers.CharField(source="requester_username", allow_null=True)
    parent = serializers.UUIDField(source="parent_id", allow_null=True)


class RunFilter(Paged):
    status = serializers.ListField(
        child=Choice(RunStatus.values), required=False, help_text="Any of these."
    )
    workflow = Text(required=False)
    requester = Text(required=False, help_text="A username.")
    subject_model = Text(source="subject_type", required=False, help_text="As app_label.model.")
    subject_id = Text(255, required=False)
    created_after = Moment(source="created_at__gte", required=False)
    created_before = Moment(source="created_at__lt", required=False)


class Start(Arguments):
    workflow = Text()
    input = Values(required=False)
    subject = Key(255, required=False, allow_null=True, help_text="The object's primary key.")


class Runs(Endpoint):
    @operation("list_runs", RunFilter, page_of(RunSummary))
    def get(self, status: tuple[str, ...] = (), **query: Any) -> Any:
        """List the runs that you may see, newest first."""
        pager = Pager.take(self.request, query, "created_at", "id", descending=True)
        if "requester" in query:
            found = people.named_by(f"username:{query.pop('requester')}")
            query["requester__in"] = [person.key.removeprefix("user:") for person in found]
        if "subject_type" in query:
            query["subject_type"] = query["subject_type"].lower()
        runs = access.visible_runs(self.user).filter(**query)
        runs = runs.select_related("version").defer(*BULKY, "version__document")
        return pager.page([runs.filter(status=each) for each in set(status)] or [runs], self._show)

    def _show(self, runs: list[Any]) -> Any:
        now = clock.now()
        waiting = {run for run in runs if run.due_at and run.due_at <= now}
        no_worker = due.missing_worker(next(iter(waiting))) if waiting else None
        for run in runs:
            run.reason = Sight(self.user, run).reason or (no_worker if run in waiting else None)
        return RunSummary(runs, many=True).data

    @operation("start_run", Start, Run, status=201, refusals=(404, 409))
    def post(self, workflow: str, input: Any = None, subject: str | None = None) -> Any:
        """Start a run.

        Needs `add_run` or a place in the workflow's `starters`, and permission to change the
        subject. Repeating a request with the same `Idempotency-Key` gives the same run.
        """
        declared = self._startable(workflow).header.subject
        if declared and subject is not None:
            self._require_change(declared, subject)
        run = start(workflow, input, user=self.user, subject=subject, idempotency_key=self._key())
        self.headers["Location"] = self.request.build_absolute_uri(f"{run.id}/")
        return show_run(Sight(self.user, run))

    def _startable(self, name: str) -> Graph:
        try:
            if access.may_start(self.user, graph := current_graph(name)):
                return graph
        except NotFound:  # its message names other workflows
            if access.holds(self.user, "add_run"):
                raise
        message = _(
            'You may not start "%s". You need the permission workflows.add_run, '
            "or a place among the workflow's starters."
        )
        raise NotAllowed(message % name)

    def _require_change(self, subject: Subject, key: str) -> None:
        meta = apps.get_model(subject.model)._meta
        permission = f"{meta.app_label}.{get_permission_codename('change', meta)}"
        has_perm = getattr(self.user, "has_perm", lambda *args: False)
        if has_perm(permission):
            return
        try:
            instance = subjects.load(subject, key)
        except (ValueError, ValidationError):
            instance = None
        if instance is None or not has_perm(permission, instance):
            message = _("You need the permission %s to start a run about this object.")
            raise NotAllowed(message % permission)

    def _key(self) -> str | None:
        """Scoped to the caller, so that nobody can use up, or probe for, another's key."""
        if (key := self.request.headers.get("Idempotency-Key")) is None:
            return None
        scoped = f"{people.key_of(self.user)}\0{vet_text(key, _('The idempotency key'))}"
        return f"rest:{hashlib.sha256(scoped.encode()).hexdigest()}"
