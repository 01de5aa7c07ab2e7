"""Calls one claimed handler, and turns whatever happens into a report."""

import asyncio
import logging
import traceback
from inspect import iscoroutinefunction
from typing import Any

from asgiref.sync import async_to_sync
from django.db import Error, transaction
from django.utils.translation import gettext as _

from workflows.approvals import naming
from workflows.authoring import registry
from workflows.authoring.context import Fail, Pause
from workflows.engine.execution.claims import Claim
from workflows.engine.execution.context import SubjectChanged
from workflows.engine.execution.guards import TimedOut, lazy_transaction, time_limit
from workflows.engine.planning.attempts import Report
from workflows.engine.scope import vet_key
from workflows.engine.transactions import is_contention
from workflows.exceptions import InvalidInput
from workflows.graph import durations
from workflows.graph.values import scrub, vet, vet_text
from workflows.models import NodeRecord, sql

logger = logging.getLogger("workflows.handlers")

_CONTENDED_TRIES = 20


class _TakenOver(Exception):
    pass


def call(claim: Claim) -> tuple[Report, BaseException | None]:
    """Returns the report, and the exception behind it if the handler failed."""
    tries = 0
    while True:
        tries, connection = tries + 1, sql.database().connection
        try:
            return _attempt(claim), None
        except _TakenOver:
            return Report(kind="unstarted"), None
        except SubjectChanged:
            if claim.context._compares_first:
                return Report(kind="unstarted"), None
            # The change may be the handler's own, made before it first read ctx.subject.
            claim.context._compares_first = True
            claim.context._forget()
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            if isinstance(error, Error) and _was_lost(connection):
                return Report(kind="lost"), None
            # Losing a deadlock is not the step's fault, and its writes are all rolled back.
            if not (claim.atomic and is_contention(error) and tries < _CONTENDED_TRIES):
                logger.warning("run=%s node=%r failed", claim.run_id, claim.name, exc_info=error)
                return _failure(error), error
            claim.context._forget()


def _attempt(claim: Claim) -> Report:
    is_async = any(iscoroutinefunction(registry.handlers[name]) for name in claim.handlers)
    if is_async or not claim.atomic:
        return _run(claim, atomic=False, is_async=is_async)
    with lazy_transaction() as was_used:
        report = _run(claim, atomic=True, is_async=False)
        if was_used():
            if transaction.get_rollback():
                raise Fail(
                    _("It caught a database error outside a nested atomic(), losing its writes.")
                )
            report.update(claim.context._own_doing())  # type: ignore[typeddict-item]
            _store(claim, report)
    return report


def _run(claim: Claim, *, atomic: bool, is_async: bool) -> Report:
    with time_limit(claim.timeout):
        claim.context._prepare(atomic=atomic, is_async=is_async)
        answers = {name: _invoke(name, claim) for name in claim.handlers}
    try:
        if claim.names_people:
            people = {name: naming.principals(answer) for name, answer in answers.items()}
            return Report(kind="result", value=people)
        [answer] = answers.values()
        if isinstance(answer, Pause):
            return Report(kind="pause", value=_pause(claim, answer))
        return Report(kind="result", value=vet(answer, "The result"))
    except (InvalidInput, ValueError) as error:
        raise Fail(str(error)) from None


def _invoke(name: str, claim: Claim) -> Any:
    handler = registry.handlers[name]
    if not iscoroutinefunction(handler):
        return handler(claim.context)

    async def limited() -> Any:
        # The alarm cannot reach the event loop's thread, so the loop keeps the same time.
        async with asyncio.timeout(claim.timeout.total_seconds()):
            return await handler(claim.context)

    return async_to_sync(limited)()


def _pause(claim: Claim, pause: Pause) -> dict[str, Any]:
    if not claim.may_pause:
        raise Fail(_("Only a step can pause; a compensation or on_end cannot."))
    timeout = None if pause.timeout is None else durations.parse(pause.timeout).total_seconds()
    return {
        "event": vet_text(pause.event, "The pause's event"),
        "key": None if pause.key is None else vet_key(pause.key, "The pause's key"),
        "state": vet(pause.state, "The pause's state"),
        "timeout": timeout,
        "retry": bool(pause.retry),
    }


def _store(claim: Claim, report: Report) -> None:
    """Commit the report with the handler's writes, or neither if the step was taken over.

    This touches the node's row and no other of ours: taking the run's lock here would deadlock
    with a host that decides a request and then saves its subject.
    """
    table = sql.table(NodeRecord)
    query = f"UPDATE {table.name} SET report = %s WHERE run_id = %s AND name = %s AND token = %s"
    params = [table.param("report", report), table.param("run_id", claim.run_id)]
    if not sql.execute([(query, [*params, claim.name, claim.token])]):
        raise _TakenOver


def _was_lost(connection: Any) -> bool:
    """Whether the database went away, which is no more the step's fault than a worker's death."""
    database = sql.database()
    # After a failed rollback Django replaces the connection, so a new one is the same news.
    return database.connection is not connection or not database.is_usable()


def _failure(error: BaseException) -> Report:
    summary = "".join(traceback.format_exception_only(error)).strip()
    if isinstance(error, Fail | TimedOut):
        summary = summary.partition(": ")[2] or summary
    return Report(
        kind="error",
        value=scrub(summary),
        traceback=scrub("".join(traceback.format_exception(error)), 50_000),
        final=isinstance(error, Fail),
    )
