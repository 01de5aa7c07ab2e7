import os
import sys
from argparse import SUPPRESS, ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import Error
from django.utils.translation import gettext as _

from workflows.exceptions import WorkflowError
from workflows.management import definitions, export, maintenance, runs, worker
from workflows.management.terminal import Terminal, printable


class Command(BaseCommand):
    help = _("Run and inspect workflows.")

    def add_arguments(self, parser: ArgumentParser) -> None:
        commands = parser.add_subparsers(dest="command", required=True)

        def add(name: str, run: Any, summary: str, *, json: bool = True) -> ArgumentParser:
            added = commands.add_parser(name, help=summary, description=summary)
            added.set_defaults(perform=run)
            if json:
                added.add_argument("--json", action="store_true", help=_("print JSON"))
            _accept_djangos_options(added)
            return added

        for module in (worker, definitions, runs, export, maintenance):
            module.declare(add)

    def execute(self, *args: Any, **options: Any) -> str | None:
        if options["command"] == "health":  # a probe runs often, and should print one answer
            options["skip_checks"] = True
        return super().execute(*args, **options)

    def handle(self, *args: Any, **options: Any) -> None:
        terminal = Terminal(self, json=options.get("json", False), verbosity=options["verbosity"])
        try:
            options["perform"](terminal, options)
            self.stdout.flush()
        except BrokenPipeError:  # as in `export | head`; Python would complain again at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(141)
        except KeyboardInterrupt:
            raise CommandError(_("Interrupted."), returncode=130) from None
        except (WorkflowError, Error, OSError) as error:
            refusal = _refusal(error)
            if terminal.json:
                terminal.data(refusal)
            raise CommandError(printable(refusal["detail"])) from error


def _refusal(error: Exception) -> dict[str, Any]:
    """In the shape of the REST API's errors."""
    if isinstance(error, WorkflowError):
        fields = getattr(error, "fields", None)
        return {"code": error.code, "detail": str(error), **({"fields": fields} if fields else {})}
    if isinstance(error, OSError):
        parts = filter(None, [error.filename, error.strerror or str(error)])
        return {"code": "file", "detail": ": ".join(map(str, parts))}
    message = _("The database refused: %s. Is it running, and has `manage.py migrate` been run?")
    return {"code": "database", "detail": message % str(error).partition("\n")[0]}


def _accept_djangos_options(parser: ArgumentParser) -> None:
    """argparse would take these only before the subcommand, where nobody writes them."""
    hidden: dict[str, Any] = {"default": SUPPRESS, "help": SUPPRESS}
    parser.add_argument("-v", "--verbosity", type=int, choices=range(4), **hidden)
    for name in ("--settings", "--pythonpath"):
        parser.add_argument(name, **hidden)
    for name in ("--traceback", "--no-color", "--force-color", "--skip-checks"):
        parser.add_argument(name, action="store_true", **hidden)
