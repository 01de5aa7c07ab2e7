"""The graph as Mermaid text, which code hosts and wikis draw for themselves."""

import re

from workflows.graph.structure import Graph

_SHAPES = {
    "step": '["%s"]',
    "approval": '(["%s"])',
    "event": '>"%s"]',
    "timer": '(("%s"))',
    "choice": '{"%s"}',
    "workflow": '[["%s"]]',
}


def mermaid(graph: Graph) -> str:
    lines, number = ["flowchart LR"], graph.position
    for name, node in graph.nodes.items():
        label = f"{name} (for each)" if getattr(node, "for_each", None) else name
        lines.append(f"n{number[name]}{_SHAPES[node.type] % _literal(label)}")
    for edge in graph.edges:
        arrow = "-.->" if edge.handling else "-->"
        label = f'|"{_literal(edge.outcome)}"|' if edge.outcome else ""
        lines.append(f"n{number[edge.parent]} {arrow}{label} n{number[edge.child]}")
    return "\n    ".join(lines) + "\n"


def _literal(text: str) -> str:
    """Mermaid reads HTML and Markdown in a label, but not in what its entity codes stand for."""
    return re.sub(r"[^\w ()]|(?<![^\W_])_|_(?![^\W_])", lambda found: f"#{ord(found[0])};", text)
