"""Converts the runs of the first release, so that the engine reads one format.

It goes batch by batch, each in its own transaction, and can be run again if it is interrupted.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any
from uuid import UUID

from django.apps import apps as installed
from django.conf import settings
from django.contrib.auth import get_user_model
from django.core.exceptions import FieldDoesNotExist
from django.db import migrations, models, transaction
from django.utils import timezone

Row = Any  # of a model as it was at this migration
Data = dict[str, Any]

BATCH = 500
MAY_MOVE = ("queued", "running", "paused", "blocked", "compensating", "failed", "timed_out")
BROKEN = ("failed", "timed_out")
CHANGED = "changed"  # a basis that equals no other
RUN_COLUMNS: tuple[str, ...] = (
    "stage",
    "due_at",
    "instructions",
    "needs",
    "child_versions",
    "subject_keys",
)
RECORD_COLUMNS: tuple[str, ...] = (
    *("status", "report", "interrupted", "awaited", "child_due_at"),
    *("basis", "former", "mark", "must_undo", "in_doubt"),
)


def convert(apps: Any, schema_editor: Any) -> None:
    _link_children_to_roots(apps)
    _store_past_values(apps)
    Run, converter = apps.get_model("workflows", "Run"), _Converter(apps)
    for roots in _batches(Run.objects.filter(parent=None, status__in=MAY_MOVE)):
        with transaction.atomic():
            converter.convert(roots)
    # What is left was for runs that can never move again.
    Run.objects.filter(due_at__isnull=False).exclude(parent=None, status__in=MAY_MOVE).update(
        due_at=None, instructions=None
    )
    apps.get_model("workflows", "Notice").objects.filter(run_id__isnull=False).delete()


def _batches(rows: Any) -> Iterator[list[Row]]:
    rest = rows = rows.order_by("pk")
    while batch := list(rest[:BATCH]):
        yield batch
        rest = rows.filter(pk__gt=batch[-1].pk)


def _link_children_to_roots(apps: Any) -> None:
    Run, Wait = apps.get_model("workflows", "Run"), apps.get_model("workflows", "Wait")
    for children in _batches(Run.objects.exclude(parent=None).filter(root=None).only("parent")):
        tops = {child.pk: child.parent_id for child in children}
        while True:
            above = Run.objects.filter(pk__in=set(tops.values())).exclude(parent=None)
            if not (parents := dict(above.values_list("pk", "parent"))):
                break
            tops = {key: parents.get(top, top) for key, top in tops.items()}
        for child in children:
            child.root_id = tops[child.pk]
        root = Run.objects.filter(pk=models.OuterRef("run_id")).values("root")
        with transaction.atomic():
            Run.objects.bulk_update(children, ["root"])
            Wait.objects.filter(run_id__in=list(tops)).update(root_id=models.Subquery(root))


def _store_past_values(apps: Any) -> None:
    """They were rebuilt from the history whenever an old request was shown."""
    Run, Wait, HistoryEntry, PastValues = (
        apps.get_model("workflows", name) for name in ("Run", "Wait", "HistoryEntry", "PastValues")
    )
    changes = HistoryEntry.objects.filter(kind__in=("new_round", "subject_updated"))
    for batch in _batches(changes.only("run")):
        runs = Run.objects.filter(pk__in={entry.run_id for entry in batch}, values_number=1)
        runs = list(runs.only("input", "subject_values"))
        entries = _by_run(changes.filter(run__in=runs).order_by("id"))
        waits = list(Wait.objects.filter(run__in=runs).only("run", "round", "closed_at"))
        past = []
        for run in runs:
            run.values_number = len(entries[run.pk]) + 1
            values = {"input": run.input, "subject": run.subject_values}
            for number, entry in reversed(list(enumerate(entries[run.pk], 1))):
                for change in entry.data["changes"]:
                    source = change["source"]
                    values[source] = {**(values[source] or {}), change["field"]: change["old"]}
                then = {"input": values["input"], "subject_values": values["subject"]}
                past.append(PastValues(run_id=run.pk, number=number, **then))
        for wait in waits:
            wait.values_number = 1 + sum(
                _came_before(entry, wait) for entry in entries[wait.run_id]
            )
        with transaction.atomic():
            PastValues.objects.bulk_create(past, batch_size=100)
            Wait.objects.bulk_update(waits, ["values_number"], batch_size=BATCH)
            Run.objects.bulk_update(runs, ["values_number"])


def _came_before(entry: Row, wait: Row) -> Any:
    return wait.closed_at is None or (entry.round <= wait.round and entry.at <= wait.closed_at)


def _by_run(rows: Iterable[Row]) -> dict[UUID, list[Row]]:
    found = defaultdict(list)
    for row in rows:
        found[row.run_id].append(row)
    return found


class _Converter:
    """Converts the families that can still move: the live ones, and those that can be retried."""

    def __init__(self, apps: Any) -> None:
        self.apps = apps
        self.users = apps.get_model(settings.AUTH_USER_MODEL)
        self.now = timezone.now()
        self.current = dict(self.model("Definition").objects.values_list("name", "current"))
        self.nodes_of = cache(self._read_nodes)

    def model(self, name: str) -> Any:
        return self.apps.get_model("workflows", name)

    def convert(self, roots: list[Row]) -> None:
        families = self._read(roots)
        rows = [(run, RUN_COLUMNS) for run in self.runs.values()]
        rows += [(record, RECORD_COLUMNS) for record in self.records.values()]
        before = [{name: getattr(row, name) for name in columns} for row, columns in rows]

        for root in roots:
            root.subject_keys = root.subject_keys or self._keys(root, root.subject_values) or None
        for record in self.records.values():
            self._convert_record(record)
        for run in self.runs.values():
            if run.root_id and self._is_linked(run):  # its version is fixed already
                root = self.runs[run.root_id]
                root.child_versions = {run.workflow: run.version_id, **(root.child_versions or {})}
        for run in self.runs.values():  # the roots come first
            self._convert_run(run)

        for (row, _columns), old in zip(rows, before, strict=True):
            if changed := [name for name in old if getattr(row, name) != old[name]]:
                row.save(update_fields=changed)
        for where in families:
            self.model("Notice").objects.filter(where).delete()

    def _read(self, roots: list[Row]) -> list[models.Q]:
        """Returns filters for the rows of these families. As one, they would use no index."""
        children = self.model("Run").objects.filter(root__in=roots)
        self.runs = {run.pk: run for run in (*roots, *children)}
        families = [models.Q(run_id__in=[root.pk for root in roots])]
        if children:
            families.append(models.Q(run_id__in=children.values("pk")))
        light = self.model("NodeRecord").objects.defer("result", "traceback", "state", "event")
        records = [record for where in families for record in light.filter(where)]
        self.records = {(record.run_id, record.name): record for record in records}
        self.records_by_run = _by_run(records)
        notices = self.model("Notice").objects.order_by("pk")
        self.notices = _by_run(each for where in families for each in notices.filter(where))
        self.awaited = self._read_waits(families)
        self.accounts = self._read_accounts(roots)
        return families

    def _convert_run(self, run: Row) -> None:
        root = self.runs[run.root_id or run.pk]
        given = [*(run.instructions or ()), *(each.instruction for each in self.notices[run.pk])]
        run.instructions = None
        for instruction in given if run is root or self._is_linked(run) else ():
            self._convert_instruction(run, instruction or {"do": "compare"})
        if run.stage == "changed":
            run.stage = "forward"
            self._keep_blocked(run)
        if run is not root:
            if run.due_at and self._is_linked(run):
                self._instruct(root, {"do": "Look", "run": run.pk})
            run.due_at = run.needs = None
        self._fix_child_versions(root, run.version_id)

    def _convert_instruction(self, run: Row, given: Data) -> None:
        root, kind = self.runs[run.root_id or run.pk], given["do"]
        if kind == "retry" and "result" in given:
            new = {
                "do": "SetResult",
                "run": run.pk,
                "node": given["node"],
                "result": given["result"],
            }
        elif kind == "retry":
            new = {"do": "Retry", "run": run.pk, "node": given["node"]}
        elif kind == "take_over":
            new = {"do": "TakeOver", "run": run.pk, "worker": given["worker"]}
        elif kind == "compare":
            new = {"do": "CompareSubject"}
        elif kind == "reopen" and run.status in (*BROKEN, "cancelled"):
            # Its parent was retried, which reopens all that went wrong in it.
            for record in self._broken_nodes(run):
                self._instruct(root, {"do": "Retry", "run": run.pk, "node": record.name})
            return
        elif kind[0].isupper():  # converted before an interruption
            new = given
        else:  # it can be seen from the records
            new = {"do": "Look", "run": run.pk}
        self._instruct(root, new)

    def _is_linked(self, child: Row) -> bool:
        """A child of an earlier round has been replaced, and nothing concerns it any more."""
        return bool(self.records[child.parent_id, child.parent_node].child_id == child.pk)

    def _instruct(self, root: Row, instruction: Data) -> None:
        root.instructions = [*(root.instructions or ()), instruction]
        self._make_due(root)

    def _make_due(self, root: Row) -> None:
        if root.ended_at is None:
            root.due_at = min(root.due_at or self.now, self.now)

    def _keep_blocked(self, run: Row) -> None:
        if run.parent_id is None:
            comparison = {"status": "queued", "error": run.reason, "revision": run.revision}
            self.model("NodeRecord").objects.create(run_id=run.pk, name=":subject", **comparison)
            self._instruct(run, {"do": "CompareSubject"})

    def _fix_child_versions(self, root: Row, version: str) -> None:
        for node in self.nodes_of(version).values():
            name = node.get("workflow")
            if self.current.get(name) and name not in (root.child_versions or {}):
                root.child_versions = {**(root.child_versions or {}), name: self.current[name]}
                self._fix_child_versions(root, self.current[name])

    def _convert_record(self, record: Row) -> None:
        run = self.runs[record.run_id]
        root = self.runs[run.root_id or run.pk]
        if record.report and "subject" in record.report:
            report = dict(record.report)
            after = report.pop("subject")
            report["edit"] = {
                "before": {"values": root.subject_values, "keys": root.subject_keys or {}},
                "after": {"values": after, "keys": self._keys(root, after)},
            }
            record.report = report
        if (node := self._node_of(record)) is None:
            return
        kind = node.get("type", "step")
        if kind == "step" and (record.deaths or record.alone):
            record.in_doubt = None if record.done or record.has_paused else True
        elif kind in ("event", "timer") and (run.pk, record.name) in self.awaited:
            record.awaited = "delay" if "delay" in node else self.awaited[run.pk, record.name]
        if record.status == "queued" and record.wave is None and record.basis is None:
            self._convert_reopened(record)
        if record.child_id in self.runs:
            self._convert_link(run, record)

    def _convert_reopened(self, record: Row) -> None:
        """A round or a retry has set it aside. What it rested on is not known."""
        has_work = record.done or record.has_paused or record.attempts or record.wait_id
        if not (has_work or record.former or record.child_id or record.items is not None):
            return
        record.basis = CHANGED
        if record.done and not record.former:
            record.former = "success"
        if record.wait_id:
            record.status = "paused"
        if record.child_id and not record.former:
            self._retry_child(record)

    def _retry_child(self, link: Row) -> None:
        link.mark = "retry"
        for record in self.records_by_run[link.child_id]:
            if record.status in BROKEN and self._counts_against(record):
                record.mark = "retry"
                if record.child_id:
                    self._retry_child(record)

    def _broken_nodes(self, run: Row) -> list[Row]:
        nodes = self.nodes_of(run.version_id)
        records = [record for record in self.records_by_run[run.pk] if record.name in nodes]
        broken = [each for each in records if each.status in BROKEN and self._counts_against(each)]
        return broken or records[:1]  # if it was only cancelled, naming any node reopens it

    def _counts_against(self, record: Row) -> bool:
        node = self._node_of(record)
        return node is not None and record.status not in node.get("tolerate", ())

    def _node_of(self, record: Row) -> Any:
        """``None`` for a compensation and for on_end."""
        nodes = self.nodes_of(self.runs[record.run_id].version_id)
        return None if ":" in record.name else nodes[record.name.partition("[")[0]]

    def _convert_link(self, run: Row, link: Row) -> None:
        """The parent now says when its child is due, and what it wants of it."""
        child, undo = self.runs[link.child_id], self.records.get((run.pk, f"{link.name}:undo"))
        is_being_undone = undo is not None and undo.status == "paused"
        if link.status != "paused" and not is_being_undone:
            return
        link.child_due_at = self.now
        self._make_due(self.runs[run.root_id or run.pk])
        is_cancelled = child.stage == "cancelling" or child.outcome == "cancelled"
        if is_being_undone:
            link.interrupted = link.must_undo = True
        elif is_cancelled and run.stage in ("sent_back", "renewing"):
            link.interrupted = True

    def _read_nodes(self, version: str) -> Any:
        return self.model("DefinitionVersion").objects.get(pk=version).document["nodes"]

    def _read_waits(self, families: list[models.Q]) -> dict[tuple[UUID, str], str]:
        """What each event node and timer last waited for."""
        waits = self.model("Wait").objects.exclude(kind="approval").order_by("revision")
        return {
            (run_id, node): address or str(deadline.timestamp())
            for where in families
            for run_id, node, address, deadline in waits.filter(where).values_list(
                "run_id", "node", "address", "deadline"
            )
        }

    def _read_accounts(self, roots: list[Row]) -> dict[str, str]:
        """By username, the primary key of each user in these runs' copies."""
        names = list(
            {
                name
                for root in roots
                for field, value in (root.subject_values or {}).items()
                if value and _holds_users(root.subject_type, field)
                for name in (value if isinstance(value, list) else [value])
            }
        )
        column = get_user_model().USERNAME_FIELD
        accounts: dict[str, str] = {}
        for first in range(0, len(names), BATCH):
            some = {f"{column}__in": names[first : first + BATCH]}
            found = self.users._base_manager.filter(**some).values_list(column, "pk")
            accounts |= {name: str(key) for name, key in found}
        return accounts

    def _keys(self, root: Row, values: Data | None) -> Data:
        """What the users and files in a copy are compared by. A field left out compares by name."""
        keys: Data = {}
        for name, value in (values or {}).items():
            field = _field(root.subject_type, name)
            if value and isinstance(field, models.FileField):
                with suppress(OSError), field.storage.open(value) as file:
                    content = hashlib.sha256()
                    for chunk in file.chunks():
                        content.update(chunk)
                    keys[name] = {"sha256": content.hexdigest(), "stamp": None}
            elif value and _holds_users(root.subject_type, name):
                with suppress(KeyError):
                    many = isinstance(value, list)
                    keys[name] = (
                        [self.accounts[each] for each in value] if many else self.accounts[value]
                    )
        return keys


def _field(label: str, name: str) -> Any:
    """From the host's code. Its tables are not read, since they may be migrated after ours."""
    with suppress(LookupError, FieldDoesNotExist):
        field = installed.get_model(label)._meta.get_field(name)
        return field if field.name == name else None
    return None


def _holds_users(label: str, name: str) -> bool:
    related = getattr(_field(label, name), "related_model", None)
    return related is not None and issubclass(related, get_user_model())


class Migration(migrations.Migration):
    atomic = False

    dependencies = [("workflows", "0002_what_stands")]

    operations = [migrations.RunPython(convert, migrations.RunPython.noop)]
