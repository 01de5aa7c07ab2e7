"""A callback that fails after the commit cannot take the commit back."""

import sqlite3

import pytest
from django.db import OperationalError, transaction
from django.db.models.signals import post_save

import workflows
from tests.site.workflows import write
from tests.support.runs import begin, node, status, step, written
from workflows import handler
from workflows.models import Delegation

pytestmark = pytest.mark.django_db(transaction=True)


def lose_a_deadlock():
    error = OperationalError("database is locked")
    error.__cause__ = sqlite3.OperationalError("database is locked")
    error.__cause__.sqlite_errorname = "SQLITE_BUSY"
    raise error


@pytest.mark.parametrize("callback", [lose_a_deadlock, lambda: 1 / 0])
def test_a_step_that_has_committed_is_not_called_again(callback, caplog):
    handler("book")(lambda ctx: write(ctx) and transaction.on_commit(callback))
    run = begin({"book": step("book", retries=3)})
    assert (status(run), written(run)) == ("success", ["book"])
    assert "on_commit callbacks failed" in caplog.text


def test_a_step_whose_only_work_was_the_callback_fails_once():
    calls = []
    handler("book")(lambda ctx: calls.append(transaction.on_commit(lose_a_deadlock)))
    run = begin({"book": step("book")})
    assert (node(run, "book")["status"], len(calls)) == ("failed", 1)


def test_a_command_that_has_committed_is_not_repeated(ana, max_):
    def receiver(**kwargs):
        transaction.on_commit(lose_a_deadlock)

    post_save.connect(receiver, Delegation)
    try:
        with pytest.raises(OperationalError):
            workflows.delegate(ana, max_)
    finally:
        post_save.disconnect(receiver, Delegation)
    assert Delegation.objects.count() == 1
