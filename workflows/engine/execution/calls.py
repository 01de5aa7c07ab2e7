"""Calls one claimed handler, and turns whatever happens into a report."""

import asyncio
import decimal
import logging
import signal
import threading
import time
import traceback
from contextlib import AbstractAsyncContextManager
from datetime import timedelta
from inspect import iscoroutinefunction
from typing import Any

from asgiref.sync import async_to_sync, sync_to_async
from django.db import Error, transaction
from django.utils.translation import gettext as _

from workflows.authoring import registry
from workflows.authoring.context import Fail, Pause
from workflows.db import lending, queries
from workflows.db.transactions import LazyTransaction, is_contention, shielded
from workflows.engine.core.scope import vet_key
from workflows.engine.execution.claims import Claim
from workflows.engine.execution.subject_guard import SubjectChanged, SubjectSpoiled
from workflows.engine.planning.attempts import CallReport
from workflows.exceptions import InvalidInput
from workflows.graph import durations
from workflows.graph.values import scrub, vet, vet_text
from workflows.people.directory import principals_in

logger = logging.getLogger("workflows.handlers")

_CONTENDED_TRIES = 20


class _TakenOver(Exception):
    pass


class _Unusable(Fail):
    """The handler has returned, but what it did cannot be recorded."""


Outcome = tuple[CallReport, BaseException | None]  # with the exception, if the handler failed


def call(claim: Claim) -> Outcome:
    """On this thread."""
    tries, was_entered = 0, False
    while True:
        tries += 1
        attempt = _Attempt(claim)
        was_lost = lending.watch_for_loss()
        try:
            return attempt.make(), None
        except _TakenOver:
            return CallReport(kind="unstarted"), None
        except SubjectSpoiled:
            return CallReport(kind="spoiled"), None
        except SubjectChanged:
            assert claim.guard
            if not attempt.has_entered:
                return CallReport(kind="spoiled" if was_entered else "refused"), None
            # The change may be the handler's own, made before it first read ctx.subject.
            claim.guard.locks_first = True
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            if attempt.has_committed and attempt.stored:
                message = "run=%s node=%r succeeded, but one of its on_commit callbacks failed"
                logger.error(message, claim.run_id, claim.name, exc_info=error)
                return attempt.stored, error
            if isinstance(error, Error) and was_lost():
                return CallReport(kind="lost"), None
            # Losing a deadlock is not the step's fault, and its writes are all rolled back.
            may_repeat = attempt.is_atomic and not attempt.has_committed
            if not (may_repeat and is_contention(error) and tries < _CONTENDED_TRIES):
                return _failure(claim, error)
        was_entered = was_entered or attempt.has_entered
        claim.context._forget()


async def call_on_loop(claim: Claim, limit: AbstractAsyncContextManager[None]) -> Outcome:
    """An async handler, beside others. ``limit`` raises ``TimedOut``."""
    [name] = claim.handlers
    try:
        async with limit:
            if claim.guard or claim.context._has_past_values:
                await sync_to_async(_prepare_for_async)(claim)
            with decimal.localcontext():
                answer = await registry.handlers[name](claim.context)
            if claim.names_people:  # it may have given a query set
                return await sync_to_async(_report)(claim, {name: answer}), None
        return _report(claim, {name: answer}), None
    except SubjectChanged:
        return CallReport(kind="refused"), None
    except BaseException as error:
        if (
            isinstance(error, Error)
            and (whose := lending.borrower.get())
            and whose.has_lost_connection
        ):
            return CallReport(kind="lost"), None
        return _failure(claim, error)


class _Attempt:
    def __init__(self, claim: Claim) -> None:
        self.claim = claim
        self.is_async = any(iscoroutinefunction(registry.handlers[name]) for name in claim.handlers)
        self.is_atomic = claim.atomic and not self.is_async and bool(claim.handlers)
        self.stored: CallReport | None = None
        self.has_entered = False  # a handler
        self.has_committed = False

    def make(self) -> CallReport:
        claim = self.claim
        if not claim.handlers:
            return self._compare()
        if not self.is_atomic:
            return self._call_handlers()
        if claim.guard:
            with TimeLimit(claim.timeout), shielded():
                claim.guard.compare_unlocked()
        lending.give_back()
        with LazyTransaction(self._note_commit) as lazy:
            report = self._call_handlers()
            if lazy.was_used:
                if transaction.get_rollback():
                    raise _lost_writes()
                if claim.guard:
                    with TimeLimit(claim.timeout):
                        claim.guard.add_edit(report, others_can_write=lazy.is_outermost)
                _store(claim, report)
                self.stored = report
        return report

    def _note_commit(self) -> None:
        self.has_committed = True

    def _compare(self) -> CallReport:
        assert self.claim.guard
        with TimeLimit(self.claim.timeout), shielded():
            copy = self.claim.guard.read()
        return CallReport(kind="result", value=vars(copy))

    def _call_handlers(self) -> CallReport:
        claim = self.claim
        with TimeLimit(claim.timeout):
            if self.is_async:
                _prepare_for_async(claim)
            elif claim.guard:
                claim.guard.before_call(atomic=self.is_atomic)
            if not self.is_atomic:
                lending.give_back()
            self.has_entered = True
            with decimal.localcontext():  # one handler's precision must not round another's money
                answers = {name: _invoke(name, claim) for name in claim.handlers}
        return _report(claim, answers)


def _prepare_for_async(claim: Claim) -> None:
    if claim.guard:
        claim.guard.before_call(atomic=False)
    claim.context._read_ahead()


def _report(claim: Claim, answers: dict[str, Any]) -> CallReport:
    try:
        if claim.names_people:
            people = {name: principals_in(answer) for name, answer in answers.items()}
            return CallReport(kind="result", value=people)
        [answer] = answers.values()
        if isinstance(answer, Pause):
            report = CallReport(kind="pause", value=_pause(claim, answer))
        else:
            report = CallReport(kind="result", value=vet(answer, "The result"))
    except (InvalidInput, ValueError) as error:
        raise _Unusable(str(error)) from None
    return _with_readings(claim, report)


def _with_readings(claim: Claim, report: CallReport) -> CallReport:
    if claim.context._readings is not None and not claim.names_people:
        report["readings"] = claim.context._readings
    return report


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
        raise _Unusable(_("Only a step can pause; a compensation or on_end cannot."))
    timeout = None if pause.timeout is None else durations.show(durations.parse_span(pause.timeout))
    return {
        "event": vet_text(pause.event, "The pause's event"),
        "key": None if pause.key is None else vet_key(pause.key, "The pause's key"),
        "state": vet(pause.state, "The pause's state"),
        "timeout": timeout,
        "retry": bool(pause.retry),
    }


def _store(claim: Claim, report: CallReport) -> None:
    """Commit the report with the handler's writes, or neither if the step was taken over.

    This touches the node's row and no other of ours: taking the run's lock here would deadlock
    with a host that decides a request and then saves its subject.
    """
    if not queries.store_report(claim.run_id, claim.name, claim.token, report):
        raise _TakenOver


def _lost_writes() -> Fail:
    return _Unusable(_("It caught a database error outside a nested atomic(), losing its writes."))


def _failure(claim: Claim, error: BaseException) -> Outcome:
    logger.warning("run=%s node=%r failed", claim.run_id, claim.name, exc_info=error)
    summary = "".join(traceback.format_exception_only(error)).strip()
    if isinstance(error, Fail | TimedOut):
        summary = summary.partition(": ")[2] or summary
    report = CallReport(
        kind="error",
        value=scrub(summary),
        traceback=scrub("".join(traceback.format_exception(error)), 50_000),
        final=isinstance(error, Fail),
        declined=isinstance(error, Fail) and not isinstance(error, _Unusable),
    )
    return _with_readings(claim, report), error if claim.handlers else None


class TimedOut(SystemExit):
    """A ``SystemExit``, so that ``except Exception`` lets it pass and psycopg cancels its query."""


def too_long(limit: timedelta) -> str:
    return _("The attempt ran for longer than its attempt_timeout of %s.") % durations.show(limit)


class TimeLimit:
    """Interrupts Python code on the main thread. The sentinel kills any other stuck handler."""

    def __init__(self, limit: timedelta) -> None:
        self._limit = limit
        self._has_alarm = threading.current_thread() is threading.main_thread()

    def __enter__(self) -> None:
        self._ends = self._now() + self._limit.total_seconds()
        if self._has_alarm:
            self._handler = signal.signal(signal.SIGALRM, self._expire)
            self._timer = signal.setitimer(signal.ITIMER_REAL, self._limit.total_seconds())

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        if self._has_alarm:
            signal.setitimer(signal.ITIMER_REAL, *self._timer)
            signal.signal(signal.SIGALRM, self._handler)
        # A TimeoutError is then an async handler's own, which keeps the same time.
        if (error is None or isinstance(error, TimeoutError)) and self._now() >= self._ends:
            self._expire()

    def _now(self) -> float:
        return time.monotonic() - (0 if self._has_alarm else lending.seconds_waited())

    def _expire(self, *_: Any) -> None:
        raise TimedOut(too_long(self._limit))
