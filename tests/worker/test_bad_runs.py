"""One run that cannot be planned must not stop the others, which share its transaction."""

from uuid import uuid4

import pytest
from django.db import connection, models

import workflows
from tests.site.models import Claim
from tests.support.runs import define, status, step
from workflows.models import DefinitionVersion, HistoryEntry, Run
from workflows.testing import advance, drain


def store(version, **changes):
    """A version that an earlier or later release of the code wrote, and this one has not read."""
    version.number, version.digest = version.number + 1, uuid4().hex
    version.document = {**version.document, **changes}
    DefinitionVersion.objects.bulk_create([version])
    return version


def others_go_on(run):
    define({"work": step()}, "healthy")
    others = workflows.start_many("healthy", [{}] * 3)
    drain()
    assert [status(each) for each in others] == ["success"] * 3
    return Run.objects.get(pk=run.pk)


def test_a_run_that_this_release_cannot_load_is_blocked_alone(db):
    version = define({"work": step()})
    run = workflows.start("flow")
    Run.objects.update(version=store(version, option_to_come=1))
    assert others_go_on(run).status == "blocked"


def test_an_unknown_instruction_waits_for_a_newer_worker(db):
    define({"work": step()})
    run = workflows.start("flow")
    Run.objects.update(instructions=[{"do": "Upgrade"}])
    waiting = others_go_on(run)
    assert (waiting.instructions, waiting.nodes.count()) == ([{"do": "Upgrade"}], 0)
    assert "Only a newer worker" in waiting.reason
    Run.objects.update(instructions=None)
    advance("1m")
    assert status(run) == "success"


def test_a_run_whose_subjects_model_is_gone_is_blocked_alone_and_can_be_cancelled(db):
    version = define({"work": step()}, subject={"model": Claim._meta.label, "fields": ["amount"]})
    run = workflows.start("flow", subject=Claim.objects.create(amount=1))
    Run.objects.update(version=store(version, subject={"model": "gone.Away", "fields": ["amount"]}))
    assert others_go_on(run).status == "blocked"
    workflows.cancel(run)
    drain()
    assert status(run) == "cancelled"


def test_a_run_whose_rows_the_database_refuses_is_blocked_alone(transactional_db):
    rule = models.CheckConstraint(condition=~models.Q(node="refused"), name="picky")
    define({"refused": step()})
    run = workflows.start("flow")
    with connection.schema_editor() as editor, pytest.MonkeyPatch.context() as patch:
        patch.setattr(HistoryEntry._meta, "constraints", [rule])
        editor.add_constraint(HistoryEntry, rule)
    try:
        blocked = others_go_on(run)
    finally:
        with connection.schema_editor() as editor:
            editor.remove_constraint(HistoryEntry, rule)
    assert blocked.status == "blocked"
    assert "picky" in blocked.reason


@pytest.mark.only_on("mysql")
def test_a_run_with_text_outside_a_columns_character_set_is_blocked_alone(transactional_db):
    define({"支付": step()})
    run = workflows.start("flow")
    alter = f"ALTER TABLE {HistoryEntry._meta.db_table} MODIFY node "
    with connection.cursor() as cursor:
        cursor.execute(alter + "varchar(220) CHARACTER SET latin1")
        try:
            assert others_go_on(run).status == "blocked"
        finally:
            cursor.execute(alter + HistoryEntry._meta.get_field("node").db_type(connection))
