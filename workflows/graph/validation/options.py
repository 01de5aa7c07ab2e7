"""Options that are each well formed but make no sense together, and edges that lead nowhere."""

from collections.abc import Iterator, Mapping

from workflows.exceptions import Problem
from workflows.graph.schema import Approval, Choice, Event, FormField, Node, Step, Timer
from workflows.graph.spelling import suggest
from workflows.graph.statuses import BAD_ENDINGS, Status
from workflows.graph.structure import Graph, edges_into
from workflows.people.principals import Kind, Principal

_SUGGESTIONS = 20


def problems(graph: Graph) -> Iterator[Problem]:
    for name, field in (graph.header.input or {}).items():
        if field.initial:
            message = "only an approval's fields have `initial`. Use `default`."
            yield Problem(("input", name, "initial"), message)
    yield from _fields(graph.header.input or {}, ("input",))
    for person in graph.header.starters:
        if Principal.written(person).kind not in (Kind.USERNAME, Kind.GROUP_NAME, Kind.PERMISSION):
            yield Problem(("starters",), f'"{person}" cannot start. Use user:, group: or perm:.')
    for name, node in graph.nodes.items():
        for option, message in _node(node):
            yield Problem(("nodes", name, option), message)
        if isinstance(node, Approval):
            yield from _fields(node.fields, ("nodes", name, "fields"))


def _fields(fields: Mapping[str, FormField], path: tuple[str, ...]) -> Iterator[Problem]:
    for name, field in fields.items():
        if (field.type == "choice") != bool(field.choices):
            yield Problem((*path, name), "`choices` and `type: choice` go together. Give both.")


def _node(node: Node) -> Iterator[tuple[str, str]]:
    for ending in node.tolerate:
        if ending not in node.endings:
            yield "tolerate", f'this {node.type} cannot end "{ending}". Remove it.'
        elif ending == "failed" and isinstance(node, Approval | Choice):
            yield "tolerate", f"a failed {node.type} decided nothing, so it cannot be tolerated."
    if getattr(node, "max_parallel", None) and not getattr(node, "for_each", None):
        yield "max_parallel", "this needs `for_each`. Add that, or remove this."
    match node:
        case Step() if node.hold_on_failure and "failed" in node.tolerate:
            yield "hold_on_failure", "a failure is either held or tolerated. Remove one."
        case Timer() if (node.delay is None) == (node.until is None):
            yield "delay", "a timer needs either `delay` or `until`. Give exactly one."
        case Event():
            if node.key and not node.redo:
                yield "redo", "an event with a `key` is awaited again when that changes. Remove it."
            if len(node.event) > 1:
                for name in sorted(set(node.event) & {Status.SUCCESS, *BAD_ENDINGS}):
                    yield "event", f'an edge would read "{name}" as a status. Rename the event.'
        case Choice():
            if node.when:
                yield "when", "a choice has no `when`. Make the condition one of its cases."
            for name in sorted(set(node.cases) & set(Status)):
                yield "cases", f'"{name}" is a status. Give the case another name.'
        case Approval():
            if bool(node.escalate_after) != bool(node.escalate_to):
                missing = "escalate_to" if node.escalate_after else "escalate_after"
                yield missing, "`escalate_after` and `escalate_to` go together. Give both."
            if node.quorum != 1 and any(field.initial for field in node.fields.values()):
                yield "quorum", "a field with `initial` can be edited, which needs a quorum of 1."


def unknown_edges(graph: Graph) -> Iterator[Problem]:
    misspelled = 0
    for name, node in graph.nodes.items():
        for edge in edges_into(name, node):
            path = ("nodes", name, edge.option)
            parent = graph.nodes.get(edge.parent)
            if parent is None:
                misspelled += 1
                known = graph.nodes if misspelled <= _SUGGESTIONS else ()
                remedy = suggest(edge.parent, known, "Add it, or remove the edge.")
                yield Problem(path, f'there is no node "{edge.parent}". {remedy}')
            elif edge.outcome and parent.type:
                outcomes = ["success", *parent.outcomes, *parent.endings]
                if edge.outcome not in outcomes:
                    remedy = suggest(edge.outcome, outcomes)
                    message = f'"{edge.parent}" has no outcome "{edge.outcome}". {remedy}'
                    yield Problem(path, message)
                elif edge.outcome == "failed" and getattr(parent, "hold_on_failure", False):
                    message = f'"{edge.parent}" holds on failure, so this edge is never taken.'
                    yield Problem(path, f"{message} Remove one or the other.")
