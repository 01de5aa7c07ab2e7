import workflows
from tests.engine.test_waves import GATED
from tests.support.runs import define, node, person, step, wait, written
from tests.support.workers import reaches


def test_two_workers_run_two_slow_steps_at_once(cluster):
    slow = step("sleep", after="prepare", config={"seconds": 1})
    define({"prepare": step(), "enrich": slow, "extract": slow})
    run = workflows.start("flow")
    cluster(2)
    reaches(run, "success")
    enrich, extract = node(run, "enrich")["result"], node(run, "extract")["result"]
    assert enrich["pid"] != extract["pid"]
    assert max(enrich["began"], extract["began"]) < min(enrich["ended"], extract["ended"])


def test_a_paused_run_outlives_every_process(cluster):
    manager = person("max", "Managers")
    define(GATED)
    run = workflows.start("flow")
    first = cluster()
    reaches(run, "paused")
    assert first.stop() == 0
    assert first.processes() == []

    cluster()
    workflows.approve(wait(run, "approval"), user=manager)
    reaches(run, "success")
    assert written(run) == ["start", "process", "end"]
