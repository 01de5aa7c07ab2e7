"""``start``, ``send`` and ``show``: the commands on one run."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.utils import timezone
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from workflows.engine.commands.events import send_event
from workflows.engine.commands.start import start
from workflows.engine.core import workers
from workflows.engine.core.versions import current_graph
from workflows.exceptions import InvalidInput, NotFound
from workflows.graph.values import vet_text
from workflows.management.terminal import (
    Add,
    Options,
    Terminal,
    as_json,
    one_line,
    read_value,
    where,
)
from workflows.models.nodes import NODE_STATUSES, node_of
from workflows.models.runs import RunStatus
from workflows.people.directory import find_account
from workflows.reading import public

_EXAMPLES = {
    "integer": "1500",
    "decimal": "1500.25",
    "boolean": "true",
    "date": "2027-01-31",
    "datetime": "2027-01-31T09:00+01:00",
}

Described = dict[str, Any]

_SYMBOLS = {"queued": "○", "running": "▶", "paused": "‖", "success": "✓", "waived": "»"}


def declare(add: Add) -> None:
    _declare_start(add)
    _declare_show(add)
    _declare_send(add)


def _declare_start(add: Add) -> None:
    parser = add("start", start_run, _("Start a run, and print its id."))
    parser.add_argument("name", metavar="NAME", help=_("the workflow"))
    parser.add_argument("--input", metavar="FILE", help=_("YAML or JSON; - for stdin"))
    parser.add_argument("--user", metavar="USERNAME", help=_("the requester"))
    parser.add_argument("--subject", metavar="PK", help=_("the primary key of the run's subject"))
    parser.add_argument("--idempotency-key", metavar="KEY", help=_("the same key, the same run"))


def start_run(terminal: Terminal, options: Options) -> None:
    path = options["input"]
    source = None if path is None else read_value(path)
    try:
        run = start(
            options["name"],
            source.data if source else None,
            user=_user(options["user"]),
            subject=options["subject"],
            idempotency_key=options["idempotency_key"],
        )
    except InvalidInput as error:
        if not (source and error.fields):
            raise
        declared = current_graph(options["name"]).header.input or {}
        faults = []
        for name, messages in error.fields.items():
            fault = f"{where(path, source.line_of([name]))}: {name}: {' '.join(messages)}"
            if name in declared and (example := _EXAMPLES.get(declared[name].type)):
                fault += " " + _("It is written like %s.") % example
            faults.append(one_line(fault))
        message = "\n".join([_("The input is not valid."), *faults])
        raise InvalidInput(message, code=error.code, fields=error.fields) from None
    terminal.answer(public.describe(run), str(run.id))
    terminal.note(workers.missing_worker(run))


def _user(username: str | None) -> Any:
    if username is None:
        return None
    if user := find_account(vet_text(username, _("The username"), 255)):
        return user
    raise NotFound(_('There is no user "%s".') % username)


def _declare_send(add: Add) -> None:
    parser = add("send", send, _("Send an event to a run, or to a business key."))
    parser.add_argument("name", metavar="EVENT", help=_("the event's name"))
    parser.add_argument("--run", help=_("the id of the run that it is for"))
    parser.add_argument("--key", help=_("or the business key that a wait declared"))
    parser.add_argument("--broadcast", action="store_true", help=_("end every wait open for it"))
    parser.add_argument("--data", metavar="FILE", help=_("YAML or JSON; - for stdin"))
    parser.add_argument("--id", help=_("an id that was seen before is ignored"))
    parser.add_argument("--error", metavar="TEXT", help=_("fail the node with this message"))


def send(terminal: Terminal, options: Options) -> None:
    data = None if options["data"] is None else read_value(options["data"]).data
    given = {name: options[name] for name in ("run", "key", "broadcast", "id", "error")}
    event = send_event(options["name"], data, **given)
    if event.is_duplicate:
        said = _('An event with the id "%s" was already recorded. This one is ignored.')
        said %= event.sender_id
    else:
        said = _('Recorded the event "%s".') % event.name
    answer = {"name": event.name, "id": event.sender_id, "duplicate": event.is_duplicate}
    terminal.answer(answer, said)
    terminal.note(workers.missing_worker())


_SYMBOLS |= {"skipped": "-", "cancelled": "⊘"}
_MOST_ITEMS = 5


def _declare_show(add: Add) -> None:
    parser = add("show", show, _("Draw a run. With -v 2, nothing is shortened."))
    parser.add_argument("run", metavar="RUN", help=_("the run's id"))


def show(terminal: Terminal, options: Options) -> None:
    run = public.describe(options["run"])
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
    elif wait["kind"] == "task":
        text = _("Task %(id)s is open") % wait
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
