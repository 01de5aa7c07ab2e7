"""Pages and calls with 1,000 runs stored, and with 1,000,000. A tenth are paused. PostgreSQL only.

The rows are copies of real runs. Node records and history are copied for the paused ones alone.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from statistics import median
from typing import Any

from django.contrib.auth.models import Group
from django.db import connection
from django.db.models import Model
from django.test import Client

import workflows
from benchmarks import site
from benchmarks.scratch import seconds
from tests.support.runs import person
from workflows.models import Approver, Decision, HistoryEntry, NodeRecord, Run, Wait
from workflows.people.principals import Kind, Principal
from workflows.testing import drain

SIZES = (1_000, 1_000_000)
API, ADMIN = "/workflows/api", "/admin/workflows"

# People who are also asked in a part of the open requests, with a condition for each of their
# groups. A request's `place` goes from 0 for the oldest to 1 for the newest; `n` numbers them.
SHARES = {
    "oldest 5%": ["place <= 0.05"],
    "newest 5%": ["place > 0.95"],
    "scattered 5%": ["mod(n, 20) = 0"],
    "newest 5% in three groups": [f"place > 0.95 AND mod(n, 3) = {rest}" for rest in range(3)],
    "newest 50%": ["place > 0.5"],
}


def measure(url: str) -> dict[str, float]:
    people = {
        "busy": person("busy", "Reviewers", is_staff=True),  # approves everything
        "quiet": person("quiet", is_staff=True),  # has a handful of requests and runs
        "operator": person("operator", perms=["view_run"], is_staff=True),
    }
    review = {**site.APPROVAL["review"], "timeout": "60d"}
    site.publish("approval", {**site.APPROVAL, "review": review})
    site.publish("rare", {"review": {"type": "approval", "approvers": "user:quiet"}})
    ended, paused = workflows.start_many("approval", [{"number": 1}] * 2, user=person("requester"))
    workflows.start_many("rare", [{}] * 5)
    drain()
    workflows.approve(ended.waits.get(), user=people["busy"])
    drain()
    figures, stored = {}, 0
    for size in SIZES:
        _copy(ended, range(stored, size), share=9)
        _copy(paused, range(stored, size), share=1)
        stored = size
        for name, action in chain(_actions(people), _shared_inboxes()):
            action()
            figures[f"{name}, {size:,} runs, ms"] = median(seconds(action) for _ in range(9)) * 1000
    return dict(sorted(figures.items(), key=lambda row: row[0].split(", 1,")[0]))


def _actions(people: dict[str, Any]) -> Iterator[tuple[str, Callable[[], object]]]:
    waits = list(workflows.inbox(people["busy"]).values_list("id", flat=True)[:31])
    pages = [
        ("inbox", f"{ADMIN}/approval/", f"{API}/approvals/", ("busy", "quiet")),
        (
            "decision page",
            f"{ADMIN}/approval/{waits[0]}/change/",
            f"{API}/approvals/{waits[0]}/",
            ("busy",),
        ),
        ("run list", f"{ADMIN}/run/", f"{API}/runs/", ("operator", "busy", "quiet")),
    ]
    for name, admin, rest, viewers in pages:
        for viewer in viewers:
            client = Client()
            client.force_login(people[viewer])
            yield f"{name} ({viewer})", partial(_get, client, admin)
            yield f"{name} over REST ({viewer})", partial(_get, client, rest)
    client = Client()
    client.force_login(people["busy"])

    def in_the_admin() -> None:
        path = f"{ADMIN}/approval/{waits.pop()}/change/"
        _expect(302, client.post(path, {"action": "approve"}))

    def over_rest() -> None:
        _expect(200, client.post(f"{API}/approvals/{waits.pop()}/approve/", {}, "application/json"))

    yield "a decision in Python", lambda: workflows.approve(waits.pop(), user=people["busy"])
    yield "a decision in the admin", in_the_admin
    yield "a decision over REST", over_rest


def _shared_inboxes() -> Iterator[tuple[str, Callable[[], object]]]:
    pages = {
        "inbox": f"{ADMIN}/approval/",
        "inbox by deadline": f"{ADMIN}/approval/?order=deadline",
        "inbox over REST": f"{API}/approvals/",
        "inbox searched": f"{ADMIN}/approval/?q=review",
        "inbox searched in vain": f"{ADMIN}/approval/?q=absent",
    }
    for share, conditions in SHARES.items():
        groups = {f"{share} {number}": each for number, each in enumerate(conditions)}
        user = person(share, *groups, is_staff=True)
        keys = [_ask(Group.objects.get(name=name), each) for name, each in groups.items()]
        client = Client()
        client.force_login(user)
        yield f"inbox in Python ({share})", partial(_first_page, user)
        for name, path in pages.items():
            yield f"{name} ({share})", partial(_get, client, path)
        Approver.objects.filter(principal__in=keys).delete()
        user.delete()


def _ask(group: Group, condition: str) -> Principal:
    """Add a group to the approvers of the open requests that meet the condition."""
    key = Principal.of(Kind.GROUP, group.pk)
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {Approver._meta.db_table} "
            "(wait_id, principal, role, current, opened_at, deadline) "
            "SELECT id, %s, 'approver', TRUE, opened_at, deadline FROM ("
            "SELECT id, opened_at, deadline, cume_dist() OVER age place, row_number() OVER age n "
            f"FROM {Wait._meta.db_table} WHERE status = 'open' WINDOW age AS (ORDER BY opened_at)"
            f") requests WHERE {condition}",
            [key],
        )
        cursor.execute(f"VACUUM ANALYZE {Approver._meta.db_table}")
    return key


def _first_page(user: Any) -> None:
    if not workflows.inbox(user)[:50]:
        raise AssertionError(f"the inbox of {user} is empty")


def _get(client: Client, path: str) -> None:
    _expect(200, client.get(path))


def _expect(status: int, response: Any) -> None:
    if response.status_code != status:
        raise AssertionError(f"{response.wsgi_request.path} answered {response.status_code}")


def _copy(run: Run, numbers: range, share: int) -> None:
    """Copy a run ``share`` times in every ten, each copy a second older than the last."""
    wait = run.waits.get().pk
    tables: dict[type[Model], tuple[str, Any]] = {
        Run: ("id", run.pk),
        Wait: ("id", wait),
        Approver: ("wait_id", wait),
        Decision: ("wait_id", wait),
    }
    if share == 1:
        tables |= {NodeRecord: ("run_id", run.pk), HistoryEntry: ("run_id", run.pk)}
    with connection.cursor() as cursor:
        for model, (key, value) in tables.items():
            fields = [field for field in model._meta.concrete_fields if not field.db_returning]
            cursor.execute(
                f"INSERT INTO {model._meta.db_table} ({', '.join(f.column for f in fields)}) "
                f"SELECT {', '.join(map(_copied, fields))} "
                f"FROM {model._meta.db_table}, generate_series(%s, %s) n "
                f"WHERE {key} = %s AND mod(n, 10) < %s",
                [numbers.start, numbers.stop - 1, value, share],
            )
            cursor.execute(f"VACUUM ANALYZE {model._meta.db_table}")


def _copied(field: Any) -> str:
    if field.db_type(connection) == "uuid":
        return f"md5({field.column}::text || n)::uuid"
    if field.name in ("created_at", "opened_at", "deadline", "at"):
        return f"{field.column} - n * interval '1 second'"
    return str(field.column)
