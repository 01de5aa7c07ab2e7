"""Pictures of a graph: an SVG that needs no script or stylesheet, and Mermaid text.

The SVG's colours are presentation attributes, which a strict content security policy allows and
any stylesheet overrides by class.
"""

import html
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple
from unicodedata import east_asian_width

from workflows.graph import layout
from workflows.graph.layout import Link
from workflows.graph.schema import Node
from workflows.graph.structure import Graph

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

_COMPACT_FROM = 40  # nodes; from here on each is one line high
_MARGIN, _HEADING, _GAP, _PADDING, _SYMBOL = 12, 24, 40, 10, 22
_NAME, _SMALL = 13, 11  # font sizes
_WIDEST_NAME, _WIDEST_OUTCOME = 220, 120
_LINE, _INK, _QUIET = "#7d8790", "#1f2328", "#4d565f"
_LABELS = {"wave": "Wave %s", "for_each": "for each", "repeat_until": "repeats"}

_SHAPES = {
    "step": '["%s"]',
    "approval": '(["%s"])',
    "task": '[/"%s"/]',
    "race": '{{"%s"}}',
    "event": '>"%s"]',
    "timer": '(("%s"))',
    "choice": '{"%s"}',
    "workflow": '[["%s"]]',
}


def escape(text: str) -> str:
    return html.escape(_NOT_XML.sub("\ufffd", text))


@lru_cache(maxsize=1024)
def _em(character: str) -> float:
    if east_asian_width(character) in "WF" or character in "mwMW@%…":
        return 1.0
    return 0.74 if character.isupper() else 0.4 if character in "fijlrt .,:'" else 0.64


def width(text: str, size: int) -> int:
    """The viewer picks the font, so this allows for a wide one."""
    return round(size * sum(map(_em, text)))


def shorten(text: str, size: int, room: int) -> str:
    """Keep the end, which is where generated names differ."""
    if width(text, size) <= room:
        return text
    left, start = room / size - 1, len(text)
    while (left := left - _em(text[start - 1])) >= 0:
        start -= 1
    return "…" + text[start:]


class Look(NamedTuple):
    ink: str
    paper: str
    symbol: str


_RING = "M-6 0a6 6 0 1 0 12 0a6 6 0 1 0-12 0"
_GREY, _GREEN, _RED = ("#5c6670", "#f6f8fa"), ("#1a7037", "#e6f6ea"), ("#b3202c", "#fdeceb")

PLAIN = Look("#417690", "#f6f8fa", "")
LOOKS = {
    "queued": Look(*_GREY, _RING),
    "running": Look("#0b5cad", "#e3f0fd", "M-4-6L6 0L-4 6Z"),
    "paused": Look("#855c00", "#fff5d6", "M-3-5V5M3-5V5"),
    "blocked": Look(*_RED, "M0-6V1M0 5.5V6"),
    "success": Look(*_GREEN, "M-6 0L-2 5L6-5"),
    "waived": Look(*_GREY, "M-6-4L-2 0L-6 4M1-4L5 0L1 4"),
    "rejected": Look(*_RED, _RING + "M-3 0H3"),
    "timed_out": Look(*_RED, _RING + "M0-3V0H3"),
    "failed": Look(*_RED, "M-5-5L5 5M5-5L-5 5"),
    "skipped": Look(*_GREY, "M-5 0H5"),
    "cancelled": Look(*_GREY, _RING + "M-4 4L4-4"),
}


@dataclass(frozen=True, kw_only=True, slots=True)
class Mark:
    """What to show of one node, beyond its definition."""

    status: str = ""  # a node's status, or "blocked"
    count: str = ""  # of a for_each, such as "3/5"
    link: str = ""


def svg(
    graph: Graph,
    marks: Mapping[str, Mark] | None = None,
    *,
    labels: Mapping[str, str] | None = None,
) -> str:
    """The graph from left to right, with a column for each wave.

    ``labels`` translates statuses, node types, ``"for_each"`` and ``"wave"`` (which holds ``%s``).
    """
    return "".join(_Picture(graph, marks or {}, {**_LABELS, **(labels or {})}).parts())


class _Picture:
    def __init__(self, graph: Graph, marks: Mapping[str, Mark], labels: Mapping[str, str]) -> None:
        self.graph, self.labels, self.slots = graph, labels, layout.cut(graph)
        self.names, unmarked = list(graph.nodes), Mark()
        self.marks = [marks.get(name, unmarked) for name in self.names]
        self.compact = len(self.names) >= _COMPACT_FROM
        self.height, pitch = (26, 32) if self.compact else (46, 62)
        self.y = [_HEADING + _MARGIN + y for y in layout.heights(self.slots, pitch)]
        self.bottom = max(self.y) + pitch // 2
        self.lines = [self.text(slot) for slot in range(len(self.names))]
        self.widths, self.x = self.columns()

    def say(self, word: str) -> str:
        return self.labels.get(word) or word.replace("_", " ").capitalize()

    def text(self, slot: int) -> tuple[str, str]:
        name, mark = self.names[slot], self.marks[slot]
        node = self.graph.nodes[name]
        count = mark.count or (self.say(option) if (option := _repeated_by(node)) else "")
        details = (self.say(node.type), mark.status and self.say(mark.status), count)
        first = shorten(name, _NAME, _WIDEST_NAME)
        if self.compact and count:
            first += f" · {count}"
        return first, " · ".join(filter(None, details))

    def columns(self) -> tuple[list[int], list[int]]:
        column = self.slots.column
        widths, gaps = [70] * (max(column) + 1), [_GAP] * (max(column) + 1)
        for slot, (first, second) in enumerate(self.lines):
            needed = max(width(first, _NAME), 0 if self.compact else width(second, _SMALL))
            needed += 2 * _PADDING + (_SYMBOL if self.marks[slot].status else 0)
            widths[column[slot]] = max(widths[column[slot]], needed)
        for link in self.slots.links:
            needed = _GAP + min(abs(self.y[link.left] - self.y[link.right]) // 10, 120)
            if link.edge.outcome and not link.shared:
                needed += width(self.outcome(link), _SMALL) - _GAP // 3
            gaps[column[link.left]] = max(gaps[column[link.left]], needed)
        steps = (each + gap for each, gap in zip(widths, gaps, strict=True))
        return widths, list(accumulate(steps, initial=_MARGIN))

    def outcome(self, link: Link) -> str:
        return shorten(link.edge.outcome, _SMALL, _WIDEST_OUTCOME)

    def parts(self) -> Iterator[str]:
        right, bottom = self.x[-2] + self.widths[-1] + _MARGIN, self.bottom + _MARGIN
        role = "group" if any(mark.link for mark in self.marks) else "img"
        yield (
            f'<svg xmlns="http://www.w3.org/2000/svg" class="wf-graph" role="{role}" '
            f'aria-label="{escape(self.graph.name)}" width="{right}" height="{bottom}" '
            f'viewBox="0 0 {right} {bottom}" font-family="system-ui, sans-serif" '
            f'font-size="{_SMALL}" fill="{_QUIET}" stroke-linecap="round" stroke-linejoin="round">'
            f'<rect class="wf-paper" width="{right}" height="{bottom}" fill="#fff"/>'
        )
        for number, x in enumerate(self.x[:-1]):
            yield f'<text x="{x}" y="{_HEADING}">{escape(self.say("wave") % (number + 1))}</text>'
        yield f'<g class="wf-edges" fill="none" stroke="{_LINE}" stroke-width="1.2">'
        yield from map(self.line, self.slots.links + self.slots.detours)
        yield '</g><g class="wf-outcomes" text-anchor="middle" paint-order="stroke" stroke="#fff" '
        yield 'stroke-width="5">'
        for link in self.slots.links:
            if link.edge.outcome and not link.shared:
                (x1, y1), (x2, y2) = self.ends(link)
                at = f'x="{(x1 + x2) // 2}" y="{(y1 + y2) // 2 + 4}"'
                yield f"<text {at}>{escape(self.outcome(link))}</text>"
        yield "</g>"
        yield from map(self.node, range(len(self.names)))
        yield "</svg>\n"

    def ends(self, link: Link) -> tuple[tuple[int, int], tuple[int, int]]:
        left, right = self.slots.column[link.left], self.slots.column[link.right]
        start = self.x[left] + self.widths[left], self.y[link.left]
        return start, (self.x[right], self.y[link.right])

    def line(self, link: Link) -> str:
        (x1, y1), (x2, y2) = self.ends(link)
        column, edge, note = self.slots.column[link.right], link.edge, ""
        if column - self.slots.column[link.left] > 1:
            path = f"M{x1} {y1}h12V{self.bottom}H{x2 - 16}V{y2}H{x2}"
            source = f"{edge.parent}:{edge.outcome}" if edge.outcome else edge.parent
            note = f"<title>{escape(source)} → {escape(edge.child)}</title>"
        else:
            bend = (x1 + x2) // 2
            path = f"M{x1} {y1}C{bend} {y1} {bend - 6} {y2} {x2 - 6} {y2}"
            path += f"h{6 + self.widths[column] if link.right >= self.slots.nodes else 6}"
        dashes = ' stroke-dasharray="5 4"' if edge.handling else ""
        return f'<path d="{path}"{dashes}>{note}</path>'

    def node(self, slot: int) -> str:
        name, mark, (first, second) = self.names[slot], self.marks[slot], self.lines[slot]
        column, look, half = (
            self.slots.column[slot],
            LOOKS.get(mark.status, PLAIN),
            self.height // 2,
        )
        x = _PADDING + (_SYMBOL if mark.status else 0)
        corner = min(half, 18) if name in self.graph.asking else 4
        dashes = ' stroke-dasharray="4 3"' if mark.status in ("skipped", "cancelled") else ""
        body = (
            f"<title>{escape(name)}: {escape(second)}</title>"
            f'<rect y="{-half}" width="{self.widths[column]}" height="{self.height}" rx="{corner}" '
            f'fill="{look.paper}" stroke="{look.ink}"{dashes}/>'
            f'<text class="wf-name" x="{x}" y="{5 if self.compact else -3}" font-size="{_NAME}" '
            f'fill="{_INK}">{escape(first)}</text>'
        )
        if not self.compact:
            body += f'<text x="{x}" y="13">{escape(second)}</text>'
        if look.symbol:
            body += f'<path class="wf-symbol" transform="translate({_PADDING + 7})" '
            body += f'd="{look.symbol}" fill="none" stroke="{look.ink}" stroke-width="2"/>'
        if mark.link:
            body = f'<a href="{escape(mark.link)}">{body}</a>'
        if self.graph.edges_in[name]:
            body += f'<path class="wf-arrow" d="M0 0l-7-4v8z" fill="{_LINE}"/>'
        return (
            f'<g class="wf-node" data-node="{escape(name)}" data-status="{escape(mark.status)}" '
            f'transform="translate({self.x[column]} {self.y[slot]})">{body}</g>'
        )


def mermaid(graph: Graph) -> str:
    lines, number = ["flowchart LR"], graph.position
    for name, node in graph.nodes.items():
        label = f"{name} ({_LABELS[option]})" if (option := _repeated_by(node)) else name
        lines.append(f"n{number[name]}{_SHAPES[node.type] % _literal(label)}")
    for edge in graph.edges:
        arrow = "-.->" if edge.handling else "-->"
        label = f'|"{_literal(edge.outcome)}"|' if edge.outcome else ""
        lines.append(f"n{number[edge.parent]} {arrow}{label} n{number[edge.child]}")
    return "\n    ".join(lines) + "\n"


def _repeated_by(node: Node) -> str | None:
    return next((each for each in ("for_each", "repeat_until") if getattr(node, each, None)), None)


def _literal(text: str) -> str:
    """Mermaid reads HTML and Markdown in a label, but not in what its entity codes stand for."""
    return re.sub(r"[^\w ()]|(?<![^\W_])_|_(?![^\W_])", lambda found: f"#{ord(found[0])};", text)
