"""Options that are each well formed but make no sense together, and edges that lead nowhere."""

from collections.abc import Iterable, Iterator, Mapping

from workflows.exceptions import Problem
from workflows.graph.schema import (
    Approval,
    Child,
    Choice,
    Event,
    FormField,
    Node,
    Step,
    Task,
    Timer,
)
from workflows.graph.spelling import suggest
from workflows.graph.statuses import BAD_ENDINGS, Status
from workflows.graph.structure import Graph, edges_into
from workflows.people.principals import Kind, Principal

_SUGGESTIONS = 20
_ONLY_FOR = {
    "multiline": ("text",),
    "multiple": ("choice", "file"),
    "max_size": ("file",),
    "extensions": ("file",),
    "among": ("user",),
}


def problems(graph: Graph) -> Iterator[Problem]:
    yield from _without_initial(graph.header.input or {}, ("input",))
    for path, fields in forms_of(graph):
        yield from _fields(fields, path)
    for person in _not_accounts(graph.header.starters):
        yield Problem(("starters",), f'"{person}" cannot start. Use user:, group: or perm:.')
    for name, node in graph.nodes.items():
        for option, message in _node(node):
            yield Problem(("nodes", name, option), message)
    for name, node in graph.approvals.items():
        yield from _without_initial(node.rejection_fields, ("nodes", name, "rejection_fields"))


def forms_of(graph: Graph) -> Iterator[tuple[tuple[str, ...], Mapping[str, FormField]]]:
    """Every set of fields in a definition, with its place."""
    yield ("input",), graph.header.input or {}
    for name, node in graph.asking.items():
        yield from ((("nodes", name, option), fields) for option, fields in node.forms.items())


def _without_initial(fields: Mapping[str, FormField], path: tuple[str, ...]) -> Iterator[Problem]:
    for name, field in fields.items():
        if field.initial:
            message = "only an approval's or a task's `fields` have `initial`. Use `default`."
            yield Problem((*path, name, "initial"), message)


def _fields(fields: Mapping[str, FormField], path: tuple[str, ...]) -> Iterator[Problem]:
    for name, field in fields.items():
        if (field.type == "choice") != bool(field.choices):
            yield Problem((*path, name), "`choices` and `type: choice` go together. Give both.")
        for option, types in _ONLY_FOR.items():
            is_given = getattr(field, option) != FormField.model_fields[option].default
            if is_given and field.type not in types:
                message = f"this is only for a {' or '.join(types)} field. Remove it."
                yield Problem((*path, name, option), message)
        if field.type == "user" and not field.among:
            message = 'say whom it is picked from, as in `among: "group:Buyers"`.'
            yield Problem((*path, name, "among"), message)
        for person in _not_accounts(field.among):
            message = f'"{person}" cannot be searched. Use user:, group: or perm:.'
            yield Problem((*path, name, "among"), message)
        if field.type in ("file", "user") and field.default is not None:
            yield Problem((*path, name, "default"), f"a {field.type} field has no default.")


def _not_accounts(people: Iterable[str]) -> list[str]:
    kinds = (Kind.USERNAME, Kind.GROUP_NAME, Kind.PERMISSION)
    return [person for person in people if Principal.written(person).kind not in kinds]


def _node(node: Node) -> Iterator[tuple[str, str]]:
    for ending in node.tolerate:
        if ending not in node.endings:
            yield "tolerate", f'this {node.type} cannot end "{ending}". Remove it.'
        elif ending == "failed" and isinstance(node, Approval | Choice):
            yield "tolerate", f"a failed {node.type} decided nothing, so it cannot be tolerated."
    for option in ("max_parallel", "keep_going"):
        if getattr(node, option, None) and not getattr(node, "for_each", None):
            yield option, "this needs `for_each`. Add that, or remove this."
    if isinstance(node, Approval | Task) and bool(node.escalate_after) != bool(node.escalate_to):
        missing = "escalate_to" if node.escalate_after else "escalate_after"
        yield missing, "`escalate_after` and `escalate_to` go together. Give both."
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
            if node.quorum != 1 and any(field.initial for field in node.fields.values()):
                yield "quorum", "a field with `initial` can be edited, which needs a quorum of 1."
            if node.allow_add_approver and any(field.initial for field in node.fields.values()):
                yield (
                    "allow_add_approver",
                    "with `initial`, two people could approve different values.",
                )
        case Task():
            for name in sorted(set(node.outcomes) & set(Status)):
                yield "outcomes", f'"{name}" is a status. Give the outcome another name.'
            if node.outcomes and node.for_each:
                yield "outcomes", "a for_each has no one outcome. Give it a `choice` field instead."
        case Child():
            if node.repeat_until and node.for_each:
                yield "repeat_until", "a node either repeats or has a `for_each`. Remove one."
            if "max_repeats" in node.model_dump(exclude_defaults=True) and not node.repeat_until:
                yield "max_repeats", "this needs `repeat_until`. Add that, or remove this."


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
                outcomes = ["success", *parent.outcome_names, *parent.endings]
                if edge.outcome not in outcomes:
                    remedy = suggest(edge.outcome, outcomes)
                    message = f'"{edge.parent}" has no outcome "{edge.outcome}". {remedy}'
                    yield Problem(path, message)
                elif edge.outcome == "failed" and getattr(parent, "hold_on_failure", False):
                    message = f'"{edge.parent}" holds on failure, so this edge is never taken.'
                    yield Problem(path, f"{message} Remove one or the other.")
