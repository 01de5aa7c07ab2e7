"""What people can read about a run. An upgrade may add to it, and must change none of it."""

import json

from django.core.serializers.json import DjangoJSONEncoder
from rest_framework.test import APIClient

import workflows
from tests.upgrade.scenario import user
from workflows.models import HistoryEntry, Wait

HISTORY_FIELDS = ("at", "round", "kind", "node", "actor_name", "text", "data")


def show(request):
    """The request as REST gives it to somebody who may see every run."""
    client = APIClient()
    client.force_authenticate(user("max"))
    response = client.get(f"/workflows/api/approvals/{request.id}/")
    assert response.status_code == 200, response.content
    return response.json()


def read(run_ids):
    found = {run_id: _read_run(run_id) for run_id in run_ids}
    return json.loads(json.dumps(found, cls=DjangoJSONEncoder))


def _read_run(run_id):
    described = workflows.describe(run_id)
    if described["status"] != "blocked":
        del described["reason"]  # It says only whether a worker is running.
    requests = Wait.objects.filter(run=run_id, kind="approval")
    return {
        "describe": described,
        "history": list(HistoryEntry.objects.filter(run=run_id).values(*HISTORY_FIELDS)),
        "requests": {str(request.id): _read_request(request) for request in requests},
    }


def _read_request(request):
    shown = show(request)
    del shown["seen"], shown["warning"]
    # The wording of a refusal is free to change, but not whether the reader may approve.
    shown["actions"] = {"approve": shown["actions"]["approve"]["allowed"]}
    shown["approvers"].sort()  # their order is the database's
    # They may be counted from further back.
    shown["changes"] = {each["field"]: each["new"] for each in shown["changes"]}
    return shown


def differences(old, new, place=""):
    """A line for each thing in ``old`` that ``new`` lacks or has changed."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key in new:
                yield from differences(value, new[key], f"{place}/{key}")
            else:
                yield f"{place}/{key}: was {value!r}, is missing"
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, value in enumerate(old):
            yield from differences(value, new[index], f"{place}/{index}")
    elif old != new:
        yield f"{place}: was {old!r}, is {new!r}"
