"""Readies the command's process. The host's own cluster, broker and tasks are left alone."""

import fcntl
import gc
import logging
import multiprocessing
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db import connections
from django.utils.translation import gettext as _
from django_q.conf import Conf

from workflows import clock, conf
from workflows.db import statements
from workflows.engine.commands.definitions import publish_code
from workflows.engine.core import leases
from workflows.exceptions import Conflict, WorkflowError
from workflows.models import Worker


def default_workers() -> int:
    return int(conf.option("WORKERS") or max(os.cpu_count() or 0, 2))


def configure_process() -> None:
    multiprocessing.set_start_method("fork", force=True)
    # Not the name, the broker or `sync`: a handler may call the host's `async_task`.
    Conf.RECYCLE, Conf.QUEUE_LIMIT, Conf.DAEMONIZE_WORKERS = 0, 0, False
    logging.getLogger("django-q").setLevel(logging.WARNING)
    for connection in connections.all():
        connection.close()
        if connection.settings_dict["OPTIONS"].get("pool"):
            connection.close_pool()  # type: ignore[attr-defined]
            del connection.settings_dict["OPTIONS"]["pool"]  # a pool does not survive a fork
    statements.database().settings_dict.update(CONN_MAX_AGE=None, CONN_HEALTH_CHECKS=False)
    # Planning makes many short-lived objects, and the collector need not sift Django each time.
    gc.freeze()
    gc.set_threshold(20_000)


def prepare_database() -> None:
    database = statements.database()
    if Worker._meta.db_table not in database.introspection.table_names():
        raise WorkflowError(_("The workflow tables do not exist. Run: manage.py migrate"))
    publish_code()
    # On SQLite we are the only cluster, so every other worker is dead.
    age = timedelta() if database.vendor == "sqlite" else timedelta(days=1)
    leases.release(
        list(Worker.objects.filter(seen_at__lte=clock.now() - age).values_list("id", flat=True))
    )


@contextmanager
def sole_cluster_on_sqlite() -> Iterator[None]:
    """Children inherit the lock, so it is free only once every one of them has gone."""
    database = statements.database()
    if database.vendor != "sqlite":
        yield
        return
    if database.is_in_memory_db():
        raise WorkflowError(_("Workers cannot share an in-memory database. Use a file."))
    give_up = time.monotonic() + conf.duration("LEASE").total_seconds() / 2 + 3
    with open(f"{os.path.realpath(database.settings_dict['NAME'])}-worker.lock", "w") as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() > give_up:
                    message = _(
                        "Another worker command is serving this SQLite database. Stop it first."
                    )
                    raise Conflict(message) from None
                time.sleep(0.1)
        yield
