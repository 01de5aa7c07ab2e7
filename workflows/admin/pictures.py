"""A graph's picture, with its words in the viewer's language."""

from collections.abc import Mapping

from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import gettext_lazy as _

from workflows.graph.drawing import Mark, svg
from workflows.graph.structure import Graph
from workflows.models.nodes import NODE_STATUSES

WORDS = {
    **NODE_STATUSES,
    "blocked": _("Blocked"),
    "step": _("Step"),
    "approval": _("Approval"),
    "task": _("Task"),
    "race": _("Race"),
    "repeat_until": _("repeats"),
    "event": _("Event"),
    "timer": _("Timer"),
    "choice": _("Choice"),
    "workflow": _("Workflow"),
    "wave": _("Wave %s"),
    "for_each": _("for each"),
}


def picture(graph: Graph, marks: Mapping[str, Mark] | None = None, **words: str) -> SafeString:
    labels = {word: str(label) for word, label in WORDS.items()} | words
    return mark_safe(svg(graph, marks, labels=labels))  # it escapes all its text
