"""``validate``, ``publish``, ``schema`` and ``graph``: the commands on definitions."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any

from django.core.management.base import CommandError
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from workflows.authoring import registry
from workflows.db.transactions import atomically
from workflows.engine.commands import definitions
from workflows.engine.core.versions import current_graph
from workflows.exceptions import DefinitionError, Problem
from workflows.graph import documents, drawing, limits
from workflows.graph.schema import json_schema
from workflows.graph.validation import warnings
from workflows.management.terminal import Add, Options, Terminal, printable, read_file, where
from workflows.models import Definition


def declare(add: Add) -> None:
    for parser in (
        add("validate", validate, _("Check definition files, and store nothing.")),
        add("publish", publish, _("Check definition files, and publish all of them or none.")),
    ):
        parser.add_argument("files", nargs="+", metavar="FILE", help=_("YAML or JSON; - for stdin"))
    add("schema", schema, _("Print the JSON Schema of a definition file."))
    parser = add("graph", draw, _("Draw a workflow's current version."))
    parser.add_argument("name", metavar="NAME", help=_("the workflow"))
    parser.add_argument("--format", choices=["svg", "mermaid"], default="svg")


def validate(terminal: Terminal, options: Options) -> None:
    files = _checked(options["files"])
    _refuse_any_problem(terminal, files)
    lines = (_('%(file)s: "%(workflow)s" is valid.') % file.summary for file in files)
    terminal.answer([file.summary for file in files], *lines)


def publish(terminal: Terminal, options: Options) -> None:
    files = _checked(options["files"])
    _refuse_any_problem(terminal, files)
    published = atomically(lambda: {file.path: _publish(file) for file in _children_first(files)})
    answers = [file.summary | published[file.path] for file in files]
    changed = _('%(file)s: published "%(workflow)s" as version %(version)d.')
    same = _('%(file)s: "%(workflow)s" is unchanged, at version %(version)d.')
    terminal.answer(answers, *((changed if each["changed"] else same) % each for each in answers))


def schema(terminal: Terminal, options: Options) -> None:
    terminal.data(json_schema())


@dataclass
class _File:
    path: str
    source: documents.Source | None = None
    name: str | None = None
    children: set[str] = field(default_factory=set)  # workflows that only the other files define
    problems: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)

    @property
    def summary(self) -> dict[str, Any]:
        problems = sorted(self.problems, key=lambda problem: problem["line"] or 0)
        return {"file": where(self.path, None), "workflow": self.name, "problems": problems}

    def report(self, problem: Problem, line: int | None = None) -> None:
        line = self.source.line_of(problem.path) if self.source else line
        self.problems.append({"line": line, "place": problem.place, "message": problem.message})


def _read(path: str) -> _File:
    file = _File(path)
    try:
        file.source = read_file(path, limits.DEFINITION_BYTES)
    except OSError as error:
        file.report(Problem((), f"{error.strerror}."))
    except documents.Unreadable as error:
        file.report(error.problems[0], error.line)
    else:
        name = file.source.data.get("name") if isinstance(file.source.data, dict) else None
        file.name = name if isinstance(name, str) else None
    return file


@contextmanager
def _without_collecting() -> Iterator[None]:
    """A large definition is many objects and no garbage. Looking for some adds half to the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_collecting()
def _checked(paths: list[str]) -> list[_File]:
    files = [_read(path) for path in dict.fromkeys(paths)]
    first = {file.name: file for file in reversed(files) if file.name}
    for file in files:
        if file.name in registry.workflows:
            message = _("this workflow is defined in Python. Change it there, or rename this one.")
            file.report(Problem(("name",), message))
        elif file.name and first[file.name] is not file:
            message = _("%s has this name too. Rename one.") % first[file.name].path
            file.report(Problem(("name",), message))
        if file.source is None:
            continue
        try:
            file.warnings = warnings(definitions.validate(file.source.data))
        except DefinitionError as error:
            for problem in error.problems:
                if (child := _child_named(file.source.data, problem)) in first:
                    file.children.add(child)
                else:
                    file.report(problem)
    return files


def _child_named(document: Any, problem: Problem) -> str:
    """The sub-workflow that this problem is about, if it is about one."""
    with suppress(LookupError, TypeError):
        node = document["nodes"][problem.path[1]]
        if problem.path[::2] == ("nodes", "workflow") and node["type"] == "workflow":
            return node["workflow"] if isinstance(node["workflow"], str) else ""
    return ""


def _refuse_any_problem(terminal: Terminal, files: list[_File]) -> None:
    for file in files:
        for warning in file.warnings:
            place = where(file.path, file.source.line_of(warning.path) if file.source else None)
            terminal.note(
                _("%(place)s: warning: %(warning)s") % {"place": place, "warning": warning}
            )
    if count := sum(len(file.problems) for file in files):
        lines = (
            ": ".join(
                filter(None, [where(file.path, each["line"]), each["place"], each["message"]])
            )
            for file in files
            for each in file.summary["problems"]
        )
        terminal.answer([file.summary for file in files], *lines)
        message = ngettext("Found %d problem.", "Found %d problems.", count) % count
        raise CommandError(f"{message} {_('Nothing was stored.')}")


def _children_first(files: list[_File]) -> list[_File]:
    by_name = {str(file.name): file for file in files}
    order = TopologicalSorter({name: file.children for name, file in by_name.items()})
    try:
        return [by_name[name] for name in order.static_order()]
    except CycleError as error:
        message = _(
            "these new workflows start each other: %s. Publish one without that node first."
        )
        raise DefinitionError([Problem((), message % " → ".join(error.args[1]))]) from None


def _publish(file: _File) -> dict[str, Any]:
    assert file.source
    before = Definition.objects.filter(name=file.name).values_list("current_id", flat=True).first()
    version = definitions.publish(file.source.data)
    return {"version": version.number, "changed": version.digest != before}


def draw(terminal: Terminal, options: Options) -> None:
    graph, kind = current_graph(options["name"]), options["format"]
    text = drawing.svg(graph) if kind == "svg" else drawing.mermaid(graph)
    if terminal.json:
        terminal.data({"workflow": graph.name, "format": kind, "drawing": text})
    else:
        terminal.command.stdout.write(printable(text))
