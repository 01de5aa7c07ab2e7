"""The ``export`` command."""

from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from tqdm import tqdm

from workflows.engine.core import locks
from workflows.engine.core.versions import current_graph
from workflows.management.terminal import (
    Add,
    Options,
    Terminal,
    as_json,
    moment,
    printable,
)
from workflows.models import HistoryEntry, Run
from workflows.spreadsheets import csv_lines

COLUMNS = (
    *("id", "at", "workflow", "run", "round", "kind", "node"),
    *("actor", "actor_name", "text", "data"),
)
_BATCH = 250


def declare(add: Add) -> None:
    parser = add("export", export, _("Write the history, oldest first, as CSV or JSON Lines."))
    parser.add_argument("--format", choices=["csv", "jsonl"], help=_("by default, csv"))
    parser.add_argument("-o", "--output", metavar="FILE", help=_("by default, standard output"))
    parser.add_argument("--workflow", metavar="NAME", help=_("only this workflow's runs"))
    parser.add_argument("--run", help=_("only this run"))
    parser.add_argument("--since", type=moment, metavar="DATE", help=_("only from this time on"))
    parser.add_argument("--before", type=moment, metavar="DATE", help=_("only before this time"))


def export(terminal: Terminal, options: Options) -> None:
    entries, path, stdout = _entries(options), options["output"], terminal.command.stdout
    implied = "jsonl" if terminal.json or (path or "").endswith(".jsonl") else "csv"
    total, written = entries.count(), 0
    with (
        open(path, "w", encoding="utf-8", newline="") if path else nullcontext(stdout) as file,
        terminal.progress(total, _("entries"), hide=not path and stdout.isatty()) as bar,
    ):
        rows = _rows(entries, bar)
        is_csv = (options["format"] or implied) == "csv"
        for line in map(printable, csv_lines(COLUMNS, rows)) if is_csv else map(_json_line, rows):
            file.write(line)
            written += 1
    count = written - 1 if is_csv else written
    terminal.note(ngettext("Exported %d entry.", "Exported %d entries.", count) % count)


def _json_line(row: tuple[Any, ...]) -> str:
    return as_json(dict(zip(COLUMNS, row, strict=True))) + "\n"


def _entries(options: Options) -> QuerySet[Any]:
    # With a join, a database may start from the runs, and then sort the history for every batch.
    workflow = Subquery(Run.objects.filter(pk=OuterRef("run_id")).values("workflow"))
    entries = HistoryEntry.objects.annotate(workflow=workflow)
    name, run = options["workflow"], options["run"]
    filters = {
        "workflow": None if name is None else current_graph(name).name,
        "run": None if run is None else locks.get_run(run).id,
        "at__gte": options["since"],
        "at__lt": options["before"],
    }
    return entries.filter(**{key: value for key, value in filters.items() if value is not None})


def _rows(entries: QuerySet[Any], bar: "tqdm[Any]") -> Iterator[tuple[Any, ...]]:
    """In batches by id: MySQL's driver would hold one query's whole answer in memory."""
    last = 0
    while batch := list(entries.filter(id__gt=last).order_by("id").values_list(*COLUMNS)[:_BATCH]):
        yield from batch
        bar.update(len(batch))
        last = batch[-1][0]
