import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.contrib.staticfiles.handlers import StaticFilesHandler
from django.core.management import call_command
from django.core.management.base import BaseCommand, CommandError
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.core.wsgi import get_wsgi_application
from django.db import Error, connections

from project.demo import examples
from project.office import bank

WELCOME = """
The demo is running at {url}/

{people}

Every password is "{password}". Try: submit a claim for 1,200 as ana, approve it as max, and then
as fiona, in the admin or with curl:

  curl -u fiona:{password} {url}/workflows/api/approvals/
  curl -u fiona:{password} -X POST {url}/workflows/api/approvals/ID/approve/

Mail is at {url}/mail/. Ctrl-C stops everything, and your data is kept.
"""


class Command(BaseCommand):
    help = "Serve the demo on loopback, with a worker and a pretend bank, until stopped."

    def handle(self, *args: Any, **options: Any) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # even if started ignored
            signal.signal(number, signal.default_int_handler)
        with suppress(KeyboardInterrupt), _listen() as server:
            try:
                call_command("migrate", verbosity=0)
            except Error as error:
                raise CommandError(f"Could not prepare the database: {error}") from None
            examples.create()
            self._serve(server)

    def _serve(self, server: ThreadedWSGIServer) -> None:
        # django-q2 forks, and needs a main thread, so the worker is a process of its own.
        worker = subprocess.Popen(
            [sys.executable, "-m", "django", "workflows", "worker"], cwd=settings.ROOT
        )
        try:
            server.set_app(StaticFilesHandler(get_wsgi_application()))
            threading.Thread(target=server.serve_forever, daemon=True).start()
            self._welcome()
            _be_the_bank_while(worker)
            raise CommandError(f"The worker stopped, with exit status {worker.returncode}.")
        finally:
            worker.terminate()
            worker.wait()

    def _welcome(self) -> None:
        people = "\n".join(f"  {each.username:8}{each.role}" for each in examples.PEOPLE)
        url = settings.WORKFLOWS["SITE_URL"]
        self.stdout.write(WELCOME.format(url=url, people=people, password=examples.PASSWORD))
        self.stdout.flush()


def _listen() -> ThreadedWSGIServer:
    try:
        if not 0 < int(settings.PORT) < 65536:
            raise ValueError("a port is a number from 1 to 65535")
        return ThreadedWSGIServer(("127.0.0.1", int(settings.PORT)), WSGIRequestHandler)
    except (OSError, ValueError) as error:
        message = f"Cannot use port {settings.PORT} ({error}). Try another: make demo PORT=8080"
        raise CommandError(message) from None


def _be_the_bank_while(worker: "subprocess.Popen[bytes]") -> None:
    while worker.poll() is None:
        try:
            bank.answer_orders()
        except Error:  # the worker logs an outage
            connections.close_all()
        with suppress(subprocess.TimeoutExpired):
            worker.wait(0.5)
