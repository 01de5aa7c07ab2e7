from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from workflows.exceptions import WorkflowError


class Command(BaseCommand):
    help = "Run and inspect workflows."

    def add_arguments(self, parser: ArgumentParser) -> None:
        commands = parser.add_subparsers(dest="command", required=True)
        worker = commands.add_parser("worker", help="Advance runs until stopped.")
        worker.add_argument("--workers", type=int, help="how many steps can run at once")

    def handle(self, *args: Any, **options: Any) -> None:
        from workflows.worker.setup import default_workers
        from workflows.worker.supervisor import Supervisor

        try:
            Supervisor(options["workers"] or default_workers()).serve()
        except WorkflowError as error:
            raise CommandError(str(error)) from None
