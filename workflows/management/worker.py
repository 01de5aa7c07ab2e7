"""The ``worker`` command."""

import logging
from argparse import ArgumentTypeError
from functools import partial

from django.utils.translation import gettext as _

from workflows import checks, conf
from workflows.graph import limits
from workflows.management.terminal import Add, Options, Terminal, one_line, printable


def declare(add: Add) -> None:
    summary = _("Advance runs until stopped. With -v 2, log every transition.")
    parser = add("worker", serve, summary, json=False)
    workers, threads = partial(_count, most=limits.WORKERS), partial(_count, most=limits.THREADS)
    parser.add_argument("--workers", type=workers, metavar="N", help=_("worker processes"))
    parser.add_argument(
        "--threads", type=threads, metavar="N", help=_("plain handlers at once, in each of them")
    )


def serve(terminal: Terminal, options: Options) -> None:
    # Imported late: django-q2's cluster cannot be, if its app is missing. A check says so first.
    from workflows.worker.supervisor import Supervisor, default_workers

    if not options["skip_checks"]:
        terminal.command.check(tags=[checks.SERVER], databases=["default"])
    _show_log(terminal.verbosity)
    threads = options["threads"] or conf.option("THREADS")
    Supervisor(options["workers"] or default_workers(), threads).serve()


def _count(text: str, most: int) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= most):
        message = _("expected a whole number from 1 to %(most)d, but got %(text)r.")
        raise ArgumentTypeError(message % {"most": most, "text": text})
    return int(text)


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return one_line(super().formatMessage(record))

    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))  # a traceback quotes its exception's text


def _show_log(verbosity: int) -> None:
    """Django's default settings show nothing of ours below a warning. A host's own stand."""
    ours, history = logging.getLogger("workflows"), logging.getLogger("workflows.history")
    if not ours.hasHandlers():
        handler = logging.StreamHandler()
        handler.setFormatter(_Formatter("%(asctime)s %(levelname)s [%(process)d] %(message)s"))
        ours.addHandler(handler)
    if not ours.level:
        ours.setLevel([logging.WARNING, logging.INFO, logging.INFO, logging.DEBUG][verbosity])
        history.setLevel(history.level or logging.WARNING)
    if verbosity >= 2:
        history.setLevel(logging.INFO)
