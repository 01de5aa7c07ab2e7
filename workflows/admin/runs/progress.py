"""A run's nodes as its pages show them, with what this user may do about each."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from django.utils.translation import gettext as _

from workflows.admin.operating import pictures
from workflows.approvals import access
from workflows.approvals.sight import Sight
from workflows.engine import reading
from workflows.engine.commands.repairs import is_in_doubt, why_no_result, why_no_retry
from workflows.engine.core import gate
from workflows.engine.core.family import Family
from workflows.engine.core.state import RunState
from workflows.graph.drawing import Mark
from workflows.graph.edges import counts_against
from workflows.graph.statuses import BROKEN, Status
from workflows.models import NodeRecord, Run, Wait
from workflows.models.approvals import Verdict
from workflows.models.nodes import ON_END
from workflows.reading import display


class Progress:
    def __init__(self, sight: Sight, node_page: str) -> None:
        self.run, self.user, self.node_page = sight.run, sight.user, node_page
        records = reading.records_of(self.run)
        self.records = {name: sight.withhold_record(each) for name, each in records.items()}
        # By the run's index, not that of all open waits.
        waits = list(self.run.waits.filter(closed_at=None))
        # Of an event or a timer, an approver sees only the node's status.
        shown = (
            w
            for w in waits
            if sight.is_whole or (w.kind == Wait.Kind.APPROVAL and sight.sees(w.node))
        )
        self.waits = sorted(shown, key=lambda wait: (not wait.shortfall, wait.opened_at, wait.node))
        self.open = {wait.id: wait for wait in self.waits}
        self.short = {self.row(wait.node).record.node for wait in waits if wait.shortfall}

    def row(self, name: str) -> "Row":
        return Row(self, self.records.get(name) or NodeRecord(name=name, status=Status.QUEUED))

    @cached_property
    def _family(self) -> Family:
        return Family.read(self.run.outermost)

    @property
    def state(self) -> RunState:
        """For asking the engine what it would accept. It is read only if something is broken."""
        return self._family.member(self.run.id)

    @cached_property
    def subject_differs(self) -> bool:
        is_blocked = self.run.outermost.status == Run.Status.BLOCKED
        return is_blocked and bool(gate.subject_trouble(self._family))

    @cached_property
    def rows(self) -> list["Row"]:
        return [self.row(name) for name in self.run.graph.nodes]

    def picture(self) -> str:
        marks = {r.name: Mark(status=r.status, count=r.count, link=r.link) for r in self.rows}
        return pictures.picture(self.run.graph, marks)

    def waves(self) -> list[tuple[str, list["Row"]]]:
        by_wave: dict[int, list[Row]] = defaultdict(list)
        for row in self.rows:
            by_wave[row.record.wave or 0].append(row)
        idle = by_wave.pop(0, [])
        undone = [r for r in self.records.values() if r.is_undo and not r.is_undecided]
        groups = [
            *((_("Wave %s") % wave, by_wave[wave]) for wave in sorted(by_wave)),
            (_("Not started"), idle),
            (_("Compensation"), [Row(self, record) for record in undone]),
            (_("At the end"), [self.row(ON_END)] if self.run.graph.header.on_end else []),
        ]
        return [(heading, rows) for heading, rows in groups if rows]

    def failures(self) -> list["Row"]:
        """What went wrong and is not tolerated. An ended for_each speaks for its items."""

        def matters(record: NodeRecord) -> bool:
            if record.is_undo or record.name == ON_END:
                return True
            spoken_for = record.index is not None and self.records[record.node].has_ended
            return not spoken_for and counts_against(self.run.graph, record.node, record.status)

        broken = (record for record in self.records.values() if record.status in BROKEN)
        found = {record.name: record for record in broken if matters(record)}
        if self.run.reason:
            found |= {name: record for name, record in self.records.items() if record.in_doubt}
        return [Row(self, record) for record in found.values()]


@dataclass
class Row:
    progress: Progress
    record: NodeRecord

    @property
    def name(self) -> str:
        return str(self.record.name.removeprefix(":"))

    @property
    def query(self) -> str:
        return "?" + urlencode({"node": self.record.name})

    @property
    def link(self) -> str:
        return self.progress.node_page + self.query

    @property
    def status(self) -> str:
        return "blocked" if self.record.name in self.progress.short else self.record.status

    @property
    def label(self) -> str:
        return str(pictures.WORDS[self.status])

    @property
    def took(self) -> timedelta | None:
        began, ended = self.record.started_at, self.record.ended_at
        return ended - began if began and ended else None

    @property
    def wait(self) -> Wait | None:
        return self.progress.open.get(self.record.wait_id) if self.record.wait_id else None

    @cached_property
    def tally(self) -> Counter[str]:
        found = (self.progress.records.get(name) for name in self.record.item_names)
        return Counter(record.status if record else Status.QUEUED for record in found)

    @property
    def count(self) -> str:
        items = self.record.items
        return "" if items is None else f"{self.tally[Status.SUCCESS]}/{len(items)}"

    @cached_property
    def values(self) -> list[display.Value]:
        result = self.record.result
        if self.record.status not in (Status.SUCCESS, Status.REJECTED) or result is None:
            return []
        if self.record.node in self.progress.run.graph.approvals and isinstance(result, dict):
            filled = display.decision_fields(self.progress.run, self.name, result.get("data"))
            return [*map(_vote, result.get("decisions", ())), *filled]
        value = display.value_of(_("Result"), result)
        return list(value.parts) or [value]

    @property
    def summary(self) -> str:
        if self.tally:
            return ", ".join(f"{pictures.WORDS[each]}: {n}" for each, n in self.tally.items())
        return display.Value("", parts=tuple(self.values)).summary

    @cached_property
    def refusal(self) -> str | None:
        refusal = why_no_retry(self.progress.state, self.record) if self.is_broken else None
        return str(refusal) if refusal else None

    @cached_property
    def is_in_doubt(self) -> bool:
        return bool(self.record.in_doubt) and is_in_doubt(self.progress.state, self.record)

    @property
    def is_broken(self) -> bool:
        return self.record.status in BROKEN

    @property
    def may_retry(self) -> bool:
        return access.holds(self.progress.user, "retry_run") and self.is_broken and not self.refusal

    @property
    def may_set_result(self) -> bool:
        progress, record = self.progress, self.record
        if not access.holds(progress.user, "set_result") or why_no_result(progress.run, record):
            return False
        is_open = self.wait is not None or (self.is_broken and not self.refusal)
        is_outdated = record.is_of_a_node and progress.subject_differs
        return self.is_in_doubt or (is_open and not is_outdated)


def _vote(decision: dict[str, Any]) -> display.Value:
    who = " — ".join(filter(None, (decision["person"], decision["comment"])))
    return display.Value(str(Verdict(decision["verdict"]).label), who)
