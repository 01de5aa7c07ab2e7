"""``purge`` and ``health``: the commands that look after an installation."""

import sys
from dataclasses import asdict

from django.core.management.base import CommandError
from django.utils.translation import gettext as _

from workflows import clock
from workflows.engine.core.versions import current_graph
from workflows.exceptions import WorkflowError
from workflows.maintenance import health, purge
from workflows.management.terminal import (
    Add,
    Options,
    Terminal,
    duration,
)


def declare(add: Add) -> None:
    _declare_purge(add)
    _declare_health(add)


def _declare_purge(add: Add) -> None:
    parser = add(
        "purge", purge_runs, _("Delete old ended runs with their history, and spent events.")
    )
    parser.add_argument("--older-than", type=duration, required=True, metavar="AGE", help="90d")
    parser.add_argument("--workflow", metavar="NAME", help=_("only this workflow's runs"))
    parser.add_argument("--dry-run", action="store_true", help=_("only say what would be deleted"))
    parser.add_argument(
        *("--noinput", "--no-input", "--yes"), dest="yes", action="store_true", help=_("do not ask")
    )


def purge_runs(terminal: Terminal, options: Options) -> None:
    before, name = clock.now() - options["older_than"], options["workflow"]
    workflow = None if name is None else current_graph(name).name
    found = sum(purge.survey(before, workflow), purge.Tally())
    amounts = _("runs: %(runs)d, history entries: %(history)d, events: %(events)d")
    if found.files:
        amounts += _(", files: %(files)d")
    values = {"before": f"{before:%Y-%m-%d %H:%M %Z}".rstrip(), "what": amounts % asdict(found)}
    plan = _("To delete, from before %(before)s: %(what)s.") % values
    is_anything = found != purge.Tally()
    if options["dry_run"] or not is_anything:
        said = plan if is_anything else _("There is nothing to delete.")
        terminal.answer({"deleted": False, "before": before, **asdict(found)}, said)
        return
    if options["yes"]:
        terminal.note(plan)
    else:
        _confirm(terminal, plan)
    done = purge.Tally()
    with terminal.progress(found.runs + found.events, _("runs and events")) as bar:
        for batch in purge.purge(before, workflow):
            done += batch
            bar.update(batch.runs + batch.events)
    said = _("Deleted %s.") % (amounts % asdict(done))
    terminal.answer({"deleted": True, "before": before, **asdict(done)}, said)


def _confirm(terminal: Terminal, plan: str) -> None:
    stderr = terminal.command.stderr
    question = _("This cannot be undone; `export` can keep the history. Type yes to go on: ")
    stderr.write(f"{plan}\n{question}", style_func=str, ending="")
    stderr.flush()
    if sys.stdin.readline().strip().lower() != "yes":
        message = _("Nothing was deleted. Answer yes, or pass --noinput.")
        raise WorkflowError(message, code="not_confirmed")


def _declare_health(add: Add) -> None:
    parser = add("health", probe, _("Fail if work is due and is not moving."))
    parser.add_argument(
        "--max-delay",
        type=duration,
        default="60s",
        metavar="AGE",
        help=_("how long due work may stand still; by default, 60s"),
    )


def probe(terminal: Terminal, options: Options) -> None:
    found = health.examine(options["max_delay"])
    if terminal.json or found.healthy:
        terminal.answer(asdict(found), found.detail)
    if not found.healthy:
        raise CommandError(found.detail)
