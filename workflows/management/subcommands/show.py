"""Draws a run for a terminal, wave by wave."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.utils import timezone
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from workflows.engine import reading
from workflows.management.arguments import Add, Options
from workflows.management.terminal import Terminal, as_json
from workflows.models.nodes import NODE_STATUSES, node_of
from workflows.models.runs import RunStatus

Described = dict[str, Any]

_SYMBOLS = {"queued": "○", "running": "▶", "paused": "‖", "success": "✓", "waived": "»"}
_SYMBOLS |= {"skipped": "-", "cancelled": "⊘"}
_MOST_ITEMS = 5


def declare(add: Add) -> None:
    parser = add("show", show, _("Draw a run. With -v 2, nothing is shortened."))
    parser.add_argument("run", metavar="RUN", help=_("the run's id"))


def show(terminal: Terminal, options: Options) -> None:
    run = reading.describe(options["run"])
    if terminal.json:
        terminal.data(run)
    else:
        _Drawing(terminal, run).draw()


class _Drawing:
    def __init__(self, terminal: Terminal, run: Described) -> None:
        self.terminal, self.run = terminal, run
        self.waits: dict[str, list[Described]] = defaultdict(list)
        for wait in run["waits"]:
            if wait["status"] == "open":
                self.waits[node_of(wait["node"])].append(wait)

    def draw(self) -> None:
        run, say, style = self.run, self.terminal.say, self.terminal.command.style
        say(f"{run['title']}: {RunStatus(run['status']).label}", style.MIGRATE_HEADING)
        for label, value in self._facts().items():
            if value:
                say(f"  {label}: {value}")
        for heading, nodes in self._groups():
            say()
            say(heading, style.MIGRATE_LABEL)
            for number, (name, node) in enumerate(nodes.items(), 1):
                branch, stem = ("└─", "  ") if number == len(nodes) else ("├─", "│ ")
                symbol = _SYMBOLS.get(node["status"], "✗")
                paint = {"✓": style.SUCCESS, "‖": style.WARNING, "✗": style.ERROR}.get(symbol, str)
                after = ", ".join(node.get("dependencies", ()))
                line = f"{branch} {symbol} {name}: {NODE_STATUSES[node['status']]}"
                say(f"{line}  ← {self._short(after)}" if after else line, paint)
                for detail in self._details(name, node):
                    say(f"{stem}     {self._short(detail)}")

    def _facts(self) -> dict[str, Any]:
        run, subject = self.run, self.run["subject"]
        return {
            _("Run"): run["id"],
            _("Workflow"): _("%(workflow)s, version %(version)d, round %(round)d") % run,
            _("Parent run"): run["parent"],
            _("Requester"): run["requester"],
            _("Subject"): subject and f"{subject['model']} {subject['id']}",
            _("Input"): run["input"] and self._short(as_json(run["input"])),
            _("Started"): _local(run["created_at"]),
            _("Ended"): run["ended_at"] and _local(run["ended_at"]),
            _("Sent back"): run["sent_back"] and _("waiting to be resubmitted"),
            _("Reason"): run["reason"],
        }

    def _groups(self) -> Iterator[tuple[str, Described]]:
        rest = dict(self.run["nodes"])
        for number, names in enumerate(self.run["waves"], 1):
            yield _("Wave %d") % number, {name: rest.pop(name) for name in names}
        if rest:
            yield _("Not started"), rest
        if self.run["on_end"]:
            yield _("At the end"), {"on_end": self.run["on_end"]}

    def _details(self, name: str, node: Described) -> Iterator[str]:
        items, waits, undo = node.get("items", []), self.waits[name], node.get("compensation")
        counts = Counter(item["status"] for item in items).items()
        facts = {
            _("Outcome"): node.get("outcome"),
            _("Result"): None if node["result"] is None else as_json(node["result"]),
            _("Error"): node["error"],
            _("Attempts"): node["attempts"] if node["attempts"] > 1 else None,
            _("Child run"): node.get("run"),
            _("Items"): ", ".join(f"{NODE_STATUSES[status]} {count}" for status, count in counts),
            _("Compensation"): undo and f"{NODE_STATUSES[undo['status']]} {undo['error'] or ''}",
        }
        yield from (f"{label}: {value}".rstrip() for label, value in facts.items() if value)
        lines = [f"{name}[{n}]: {item['error']}" for n, item in enumerate(items) if item["error"]]
        lines += map(_waiting, waits)
        shown = lines if self.terminal.verbosity > 1 else lines[:_MOST_ITEMS]
        yield from shown
        if len(shown) < len(lines):
            yield _("and %d more") % (len(lines) - len(shown))

    def _short(self, text: str) -> str:
        return text if self.terminal.verbosity > 1 else Truncator(text).chars(160)


def _waiting(wait: Described) -> str:
    if wait["kind"] == "approval":
        text = _("Request %(id)s has %(approvals)d of %(quorum)s approvals") % wait
    elif wait["kind"] == "event":
        text = _("Waiting for the event %s") % as_json(wait["event"])
        if wait["key"] is not None:
            text += _(" with the key %s") % as_json(wait["key"])
    else:
        text = _("Waiting")
    return text + (_(", until %s") % _local(wait["deadline"]) if wait["deadline"] else "")


def _local(text: str) -> str:
    moment = datetime.fromisoformat(text)
    moment = timezone.localtime(moment) if timezone.is_aware(moment) else moment
    return f"{moment:%Y-%m-%d %H:%M:%S %Z}".rstrip()
