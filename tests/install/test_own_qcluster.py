import os
import sys

import pytest
from django.db import connection
from django_q.models import OrmQ
from django_q.tasks import async_task, result

import workflows
from tests.install.host import serving
from tests.support.runs import define, node, status, step
from tests.support.workers import ROOT, eventually, reaches

SETTINGS = {"DJANGO_SETTINGS_MODULE": "tests.install.settings"}


@pytest.mark.slow
def test_a_hosts_qcluster_serves_its_own_tasks_and_those_that_a_handler_enqueues(cluster):
    workflows.handler("enqueue")(lambda ctx: pytest.fail("only the worker's own may run"))
    define({"a": step("enqueue")})
    first, own = workflows.start("flow"), async_task("os.getpid")
    ours = cluster(**SETTINGS)
    reaches(first, "success")
    assert OrmQ.objects.count() == 2  # our worker takes neither task

    database = {"TEST_DATABASE_NAME": str(connection.settings_dict["NAME"])}
    words = [sys.executable, "-m", "django", "qcluster"]
    with serving(words, cwd=ROOT, env={**os.environ, **SETTINGS, **database}) as theirs:
        second = workflows.start("flow")
        reaches(second, "success")
        tasks = [own, node(first, "a")["result"], node(second, "a")["result"]]
        pids = {eventually(lambda task=task: result(task)) for task in tasks}
        assert pids <= {child.pid for child in theirs.children(recursive=True)}

        assert ours.stop() == 0
        third, last = workflows.start("flow"), async_task("os.getpid")
        eventually(lambda: result(last))
        assert status(third) == "queued"
