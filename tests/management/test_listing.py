import pytest
from django.core.management import call_command

from workflows import Workflow
from workflows.models import Definition


@pytest.fixture
def coded(transactional_db):
    workflow = Workflow("coded")
    workflow.approval("boss", approvers="group:Managers")
    return workflow


def names():
    return list(Definition.objects.values_list("name", flat=True))


def test_migrate_lists_python_workflows_and_flush_leaves_none(coded):
    call_command("migrate", verbosity=0)
    assert names() == ["coded"]
    call_command("flush", interactive=False, verbosity=0)
    assert names() == []


@pytest.mark.slow
def test_migrating_without_our_tables_works(coded):
    try:
        call_command("migrate", "workflows", "zero", verbosity=0)
        call_command("migrate", "auth", verbosity=0)
    finally:
        call_command("migrate", verbosity=0)
    assert names() == ["coded"]


def test_an_invalid_workflow_does_not_break_a_migration_that_skips_checks(coded):
    coded.approval("other", approvers="nobody")
    call_command("migrate", verbosity=0, skip_checks=True)
    assert names() == []
