"""Editing a document: its problems by line, a preview, and publishing."""

from typing import Any

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _

from workflows.admin.definitions.versions import differences, version_of
from workflows.admin.operating.page import OperatorPage, allow
from workflows.admin.operating.pictures import picture
from workflows.approvals import access
from workflows.engine.commands.definitions import publish, validate
from workflows.exceptions import Conflict, DefinitionError, WorkflowError
from workflows.graph import documents
from workflows.graph.structure import Graph
from workflows.graph.values import scrub
from workflows.models import Definition

_EXAMPLE = """\
name: purchase
title: "Purchase: {input.item}"
input:
  item: {type: text}
  amount: {type: decimal, min: 0}
nodes:
  manager:
    type: approval
    approvers: group:Managers
"""


def edit(page: OperatorPage, request: HttpRequest, definition: Definition | None) -> HttpResponse:
    allow(access.holds(request.user, "add_definition"))
    context: dict[str, Any] = {"definition": definition, "text": _EXAMPLE, "base": ""}
    context["title"] = _('Edit "%s"') % definition.name if definition else _("Add a workflow")
    if request.method == "POST":
        context |= {name: request.POST.get(name, "") for name in ("text", "base")}
    elif definition:
        shown = version_of(definition, request.GET.get("version"))
        context |= {"text": documents.dump(shown.document), "base": definition.current_id}
    status = 200
    try:
        graph = _check(context)
        if graph is None:
            status = 400 if request.method == "POST" else 200
        else:
            current = _preview(context, graph)
            if "publish" in request.POST:
                return _publish(page, request, context, graph, current)
    except WorkflowError as error:
        context["refusal"], status = str(error), error.status
    return page.render(request, "workflows/operating/editor.html", context, status)


def _check(context: dict[str, Any]) -> Graph | None:
    try:
        source = documents.read(context["text"])
        return validate(source.data)
    except documents.Unreadable as error:
        problems = [(error.line or 1, str(error))]
    except DefinitionError as error:
        problems = [(source.line_of(each.path), str(each)) for each in error.problems]
    lines = dict(enumerate(context["text"].split("\n"), 1))
    context["problems"] = [
        {"line": line, "message": message, "source": scrub(lines.get(line, "").strip(), 200)}
        for line, message in sorted(problems)
    ]
    return None


def _preview(context: dict[str, Any], graph: Graph) -> str:
    """Returns the digest of the version that publishing would replace, if there is one."""
    context["picture"] = picture(graph)
    existing = Definition.objects.filter(name=graph.name).select_related("current").first()
    if existing is None or existing.current is None:
        return ""
    context["current"] = existing.current
    context["differences"] = differences(existing.current.graph, graph)
    return existing.current.digest


def _publish(
    page: OperatorPage, request: HttpRequest, context: dict[str, Any], graph: Graph, current: str
) -> HttpResponse:
    if current not in ("", context["base"], graph.digest):
        context["base"] = current
        message = _(
            'This would replace version %(number)s of "%(name)s", which is not the one you began '
            "with. Look at the differences, then publish again if you mean to."
        )
        raise Conflict(message % {"number": context["current"].number, "name": graph.name})
    version = publish(graph.document, user=request.user)
    done = _('New runs of "%(name)s" start on version %(number)s.')
    page.message_user(request, done % {"name": graph.name, "number": version.number}, "success")
    return HttpResponseRedirect(page.url("definition_change", version.definition_id))
