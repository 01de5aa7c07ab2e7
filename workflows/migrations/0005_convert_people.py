"""Binds the names that the first release stored to keys, and stores each version whole.

It goes batch by batch, and can be run again if it is interrupted.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any
from unicodedata import normalize

from django.conf import settings
from django.contrib.auth import get_user_model
from django.db import migrations, transaction

Data = dict[str, Any]

BATCH = 500
MAY_MOVE = ("queued", "running", "paused", "blocked", "compensating", "failed", "timed_out")

# The defaults of format 1.
HEADER: Data = {
    **{"title": "", "description": "", "input": None},
    **{"subject": None, "starters": [], "on_end": None, "resubmit_within": None},
}
FIELD: Data = {
    **{"type": "text", "label": "", "help": "", "required": True, "default": None},
    **{"initial": None, "min": None, "max": None, "choices": []},
    **{"multiline": False, "multiple": False, "max_size": 10485760, "extensions": [], "among": []},
}
NODE: Data = {"type": "step", "title": "", "after": [], "merge": [], "when": None, "tolerate": []}
REPEATABLE: Data = {"for_each": None, "max_parallel": None, "keep_going": False}
NODES: dict[str, Data] = {
    "step": {
        **REPEATABLE,
        **{"config": {}, "resume": None, "compensate": None, "retries": 0, "retry_delay": "1s"},
        **{"attempt_timeout": "10m", "atomic": True, "hold_on_failure": False, "redo": None},
        "concurrency": None,
    },
    "approval": {
        **REPEATABLE,
        **{"description": "", "quorum": 1, "veto": True, "allow_requester": False},
        **{"exclude": [], "distinct_from": [], "fields": {}, "allow_send_back": False},
        **{"timeout": None, "remind_every": None, "escalate_after": None, "escalate_to": []},
        **{"rejection_fields": {}, "send_back_to": [], "allow_add_approver": False, "due": None},
    },
    "event": {"key": None, "timeout": None, "redo": True},
    "timer": {"delay": None, "until": None},
    "choice": {},
    "workflow": {**REPEATABLE, "input": {}, "repeat_until": None, "max_repeats": 100},
}


def convert(apps: Any, schema_editor: Any) -> None:
    _store_versions_whole(apps)
    if apps.get_model("workflows", "Run").objects.exists():
        people = _People(apps)
        _bind_requests(apps, people)
        _bind_runs(apps, people)


def _batches(rows: Any) -> Iterator[list[Any]]:
    rest = rows = rows.order_by("pk")
    while batch := list(rest[:BATCH]):
        yield batch
        rest = rows.filter(pk__gt=batch[-1].pk)


def _store_versions_whole(apps: Any) -> None:
    versions = apps.get_model("workflows", "DefinitionVersion").objects
    for key in list(versions.values_list("pk", flat=True)):
        versions.filter(pk=key).update(document=whole(versions.get(pk=key).document))


def whole(document: Data) -> Data:
    nodes = {
        name: {**NODE, **NODES[node.get("type", "step")], **node}
        for name, node in document["nodes"].items()
    }
    found = {**HEADER, **document, "nodes": nodes}
    for owner, option in ((found, "input"), *((node, "fields") for node in nodes.values())):
        if owner.get(option):
            owner[option] = {name: {**FIELD, **field} for name, field in owner[option].items()}
    return found


def _fold(text: Any) -> str:
    return normalize("NFC", str(text).strip()).casefold()


class _People:
    """Who has each name now."""

    def __init__(self, apps: Any) -> None:
        users, model = apps.get_model(settings.AUTH_USER_MODEL), get_user_model()
        groups = apps.get_model("auth", "Group")._base_manager.values_list("name", "pk")
        self.keys = {f"group:{name}": f"members:{key}" for name, key in groups}
        self._known_as: dict[str, set[str]] = defaultdict(set)
        columns = [model.USERNAME_FIELD]
        if any(field.name == model.get_email_field_name() for field in users._meta.fields):
            columns.append(model.get_email_field_name())
        for key, *names in users._base_manager.values_list("pk", *columns).iterator():
            self.keys[f"username:{names[0]}"] = f"user:{key}"
            for name in filter(None, names):
                self._known_as[_fold(name)].add(f"user:{key}")

    def barred_by(self, name: str) -> list[str]:
        kind, _, value = name.partition(":")
        if kind == "group":
            return [self.keys[name]] if name in self.keys else []
        return sorted(self._known_as.get(_fold(value), ()))

    def instead_of(self, name: str, role: str) -> list[str]:
        kind, _, value = name.partition(":")
        if role == "excluded" and kind == "username":
            return self.barred_by(name) or [f"alias:{_fold(value)}"]
        return [self.keys.get(name, name)]


def _bind_requests(apps: Any, people: _People) -> None:
    Approver, Wait = apps.get_model("workflows", "Approver"), apps.get_model("workflows", "Wait")
    for waits in _batches(Wait.objects.filter(kind="approval").only("escalate_to")):
        rows = list(Approver.objects.filter(wait__in=waits))
        present = {(row.wait_id, row.principal, row.role) for row in rows}
        added, replaced = [], defaultdict(list)
        for row in rows:
            if (keys := people.instead_of(row.principal, row.role)) != [row.principal]:
                replaced[row.principal, row.role].append(row.wait_id)
                for key in keys:
                    if (row.wait_id, key, row.role) not in present:
                        present.add((row.wait_id, key, row.role))
                        same = {"wait_id": row.wait_id, "role": row.role, "current": row.current}
                        added.append(Approver(principal=key, **same))
        escalating = [wait for wait in waits if wait.escalate_to]
        for wait in escalating:
            wait.escalate_to = [people.keys.get(name, name) for name in wait.escalate_to]
        with transaction.atomic():
            Approver.objects.bulk_create(added, batch_size=BATCH)
            for (name, role), ids in replaced.items():
                Approver.objects.filter(wait__in=ids, principal=name, role=role).delete()
            Wait.objects.bulk_update(escalating, ["escalate_to"])


def _bind_runs(apps: Any, people: _People) -> None:
    """As if a round began now, for the requests that have yet to open."""
    Run, versions = (apps.get_model("workflows", name) for name in ("Run", "DefinitionVersion"))

    @cache
    def written_in(version: str) -> list[tuple[str, str]]:
        nodes = versions.objects.get(pk=version).document["nodes"].values()
        options = ("approvers", "escalate_to", "exclude")
        return [(each, name) for node in nodes for each in options for name in node.get(each, ())]

    roots = Run.objects.filter(parent=None, status__in=MAY_MOVE, names=None)
    for batch in _batches(roots.only("version", "child_versions", "input", "subject_values")):
        for root in batch:
            family = (root.version_id, *(root.child_versions or {}).values())
            root.names = _names(root, [each for key in family for each in written_in(key)], people)
        Run.objects.bulk_update([root for root in batch if root.names], ["names"])


def _names(root: Any, written: list[tuple[str, str]], people: _People) -> Data | None:
    keys, bars = {}, {}
    for option, text in written:
        kind, _, value = text.partition(":")
        if kind == "from":
            names = list(_names_in([root.input, root.subject_values]))
        else:
            spellings = {"user": f"username:{value}", "group": text, "email": text.lower()}
            names = [spellings[kind]] if kind in spellings else []
        for name in names:
            if option == "exclude" or name.startswith("email:"):
                # A `user:` that matched nobody was allowed, so it must not fail the node now.
                if (found := people.barred_by(name)) or kind == "user":
                    bars[name] = found
            elif name in people.keys:
                keys[name] = people.keys[name]
    return {"keys": keys, "bars": bars} if keys or bars else None


def _names_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        text = value.strip()
        yield text.lower() if text.startswith("email:") else f"username:{text}"
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _names_in(each)


class Migration(migrations.Migration):
    atomic = False

    dependencies = [("workflows", "0004_people_as_keys"), ("auth", "0001_initial")]

    operations = [migrations.RunPython(convert, migrations.RunPython.noop)]
