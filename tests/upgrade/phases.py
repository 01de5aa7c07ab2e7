"""The phases of an upgrade. Each returns JSON data."""

import json
import logging
import traceback
from contextlib import contextmanager

import pytest
from django.conf import settings
from django.contrib.auth.models import Permission, User
from django.core.management import call_command
from django.db import connection

import workflows
from tests.upgrade import readings
from tests.upgrade.scenario import approval, step
from tests.upgrade.scenarios import SCENARIOS
from workflows.models import Run, Wait
from workflows.testing import advance, drain


def store():
    """With the released code."""
    from tests.upgrade import released_worker

    logging.getLogger("workflows.handlers").disabled = True  # They fail here on purpose.
    call_command("migrate", verbosity=0)
    for name in ("ana", "max", "fin", "lea"):
        User.objects.create_user(name, f"{name}@example.com")
    User.objects.get(username="max").user_permissions.add(
        Permission.objects.get(codename="view_run")
    )

    store_a_bystander()

    scenarios = [scenario() for scenario in SCENARIOS]
    with released_worker.turns() as begin_turn:
        for scenario in scenarios:
            begin_turn()
            scenario.store(released_worker)
            scenario.note_what_is_stored()
    return {
        "attributes": {scenario.name: vars(scenario) for scenario in scenarios},
        "readings": {scenario.name: readings.read(scenario.family()) for scenario in scenarios},
    }


def store_a_bystander():
    """A run that outlasts the scenarios, so that ``keep_running`` has something to do."""
    nodes = {
        "review": approval(),
        "cooling": {"type": "timer", "delay": "100d"},
        "pay": step(after="cooling"),
    }
    workflows.publish({"name": "bystander", "nodes": nodes})
    workflows.start("bystander")
    drain()
    request = Wait.objects.get(kind="approval")
    (settings.FOLDER / "bystander").write_text(str(request.id))


def upgrade():
    """With the checkout's code. Gives each scenario's problems in reading and in finishing."""
    call_command("migrate", verbosity=0)
    stored = json.loads((settings.FOLDER / "store.json").read_text())
    scenarios = [scenario() for scenario in SCENARIOS]
    reading = {scenario.name: [] for scenario in scenarios}
    finishing = {scenario.name: [] for scenario in scenarios}

    for scenario in scenarios:
        vars(scenario).update(stored["attributes"][scenario.name])
        old = stored["readings"][scenario.name]
        with noting_failure(reading[scenario.name]):
            reading[scenario.name] += readings.differences(old, readings.read(old))
    for scenario in scenarios:
        with noting_failure(finishing[scenario.name]):
            scenario.before_workers_start()
    drain()
    for scenario in scenarios:
        problems = finishing[scenario.name]
        with noting_failure(problems):
            scenario.finish()
        if problems:
            problems += history_lines(scenario)
    return {"reading": reading, "finishing": finishing}


def keep_running():
    """With the released code, in the process that stored the runs and was never restarted."""
    request_id = (settings.FOLDER / "bystander").read_text()
    approver = User.objects.get(username="max")
    return {
        "drain": attempt(lambda: advance("101d")),
        "approve": attempt(lambda: workflows.approve(request_id, user=approver)),
        "start": attempt(lambda: workflows.start("bystander")),
    }


def attempt(action):
    before = every_row()
    error = None
    try:
        action()
    except Exception as raised:
        error = raised
    after = every_row()
    return {
        "raised": error is not None and not isinstance(error, workflows.WorkflowError),
        "changed_tables": [table for table in before if after[table] != before[table]],
    }


def every_row():
    tables = {}
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names(cursor):
            cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)}")
            tables[table] = sorted(repr(row) for row in cursor.fetchall())
    return tables


@contextmanager
def noting_failure(problems):
    """One scenario's failure must not stop the others."""
    try:
        yield
    except (Exception, pytest.fail.Exception):  # `pytest.raises` fails with the second.
        problems.append(traceback.format_exc())


def history_lines(scenario):
    for run in Run.objects.filter(id__in=scenario.family()).order_by("created_at"):
        yield f"{run.workflow} is {run.status}. {run.reason or ''}"
        for entry in run.history.all():
            yield f"  round {entry.round}: {entry.kind} {entry.node or ''} {entry.text or ''}"
