from django.utils.translation import gettext as _

from workflows.engine.core.versions import current_graph
from workflows.graph import drawing
from workflows.management.arguments import Add, Options
from workflows.management.terminal import Terminal, printable


def declare(add: Add) -> None:
    parser = add("graph", draw, _("Draw a workflow's current version."))
    parser.add_argument("name", metavar="NAME", help=_("the workflow"))
    parser.add_argument("--format", choices=["svg", "mermaid"], default="svg")


def draw(terminal: Terminal, options: Options) -> None:
    graph, kind = current_graph(options["name"]), options["format"]
    text = drawing.svg(graph) if kind == "svg" else drawing.mermaid(graph)
    if terminal.json:
        terminal.data({"workflow": graph.name, "format": kind, "drawing": text})
    else:
        terminal.command.stdout.write(printable(text))
