"""A workflow's versions as YAML: comparing two, and editing one with its problems by line."""

import re
from difflib import SequenceMatcher
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _

from workflows.admin.base import OperatorPage, allow
from workflows.admin.pictures import picture
from workflows.engine.commands.definitions import publish, validate
from workflows.engine.core.versions import current_graph
from workflows.exceptions import Conflict, DefinitionError, WorkflowError
from workflows.graph import documents
from workflows.graph.structure import Graph
from workflows.graph.validation import warnings
from workflows.graph.values import scrub
from workflows.models import Definition, DefinitionVersion
from workflows.people import permissions
from workflows.reading import catalogue

_HEADING = re.compile(r" {0,2}[^ -]")  # an option of the workflow, a field or a node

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


def version_of(definition: Definition, number: str | None = None) -> DefinitionVersion:
    """By default, the one on which a run would start."""
    current = catalogue.version_for(current_graph(definition.name))
    if number in (None, str(current.number)):
        return current
    try:
        return definition.versions.get(number=int(number or ""))
    except (ValueError, DefinitionVersion.DoesNotExist):
        raise Http404 from None


def differences(old: Graph, new: Graph) -> list[tuple[str, str]]:
    """The lines of YAML that differ, each as a kind and a text, under the name of their node."""
    before, after = (documents.dump(each.document).splitlines() for each in (old, new))
    lines: list[tuple[str, str]] = []
    for group in SequenceMatcher(None, before, after).get_grouped_opcodes(2):
        first = group[0][3]
        heading = next(at for at in range(first, -1, -1) if not at or _HEADING.match(after[at]))
        lines += [("same", "…")] if lines else []
        lines += [("same", after[heading])] if heading < first else []
        lines += [("same", "    …")] if heading + 1 < first else []
        for change, old_from, old_to, new_from, new_to in group:
            if change != "equal":
                lines += [("removed", line) for line in before[old_from:old_to]]
            kind = "same" if change == "equal" else "added"
            lines += [(kind, line) for line in after[new_from:new_to]]
    return lines


def edit(page: OperatorPage, request: HttpRequest, definition: Definition | None) -> HttpResponse:
    allow(permissions.holds(request.user, "add_definition"))
    context: dict[str, Any] = {"definition": definition, "text": _EXAMPLE, "base": ""}
    context["title"] = _('Edit "%s"') % definition.name if definition else _("Add a workflow")
    if request.method == "POST":
        context |= {name: request.POST.get(name, "") for name in ("text", "base")}
    elif definition:
        shown = version_of(definition, request.GET.get("version"))
        context |= {"text": documents.dump(shown.graph.document), "base": definition.current_id}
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
        graph = validate(source.data)
        context["warnings"] = [(source.line_of(each.path), each) for each in warnings(graph)]
        return graph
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
    for _line, warning in context["warnings"]:
        page.message_user(request, str(warning), "warning")
    return HttpResponseRedirect(page.url("definition_change", version.definition_id))
