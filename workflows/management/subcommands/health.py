from dataclasses import asdict

from django.core.management.base import CommandError
from django.utils.translation import gettext as _

from workflows.engine import health
from workflows.management.arguments import Add, Options, duration
from workflows.management.terminal import Terminal


def declare(add: Add) -> None:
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
