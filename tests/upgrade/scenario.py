"""What scenarios are written with.

pytest imports the scenarios too, for their names, in a process where the host is not installed.
That is why the host's models are looked up when they are used.
"""

from collections import Counter

from django.apps import apps
from django.contrib.auth import get_user_model

import workflows
from workflows.models import Run, Wait
from workflows.testing import drain

AMOUNT = {"model": "host.Order", "fields": ["amount"]}


def step(handler="do", **options):
    return {"handler": handler, **options}


def approval(approvers="user:max", **options):
    return {"type": "approval", "approvers": approvers, **options}


def event(name, **options):
    return {"type": "event", "event": name, **options}


def child(workflow, **options):
    return {"type": "workflow", "workflow": workflow, **options}


def rows(model_name):
    return apps.get_model("host", model_name).objects


def user(username):
    return get_user_model().objects.get(username=username)


def expect(actual, expected):
    """Scenarios run outside pytest, where a bare ``assert`` would not show the values."""
    assert actual == expected, f"expected {expected!r}, got {actual!r}"


class Scenario:
    """One state in which an upgrade can find a run.

    Each method runs in a different phase. Attributes that ``store`` sets are carried over as JSON.
    A run is stored an hour before the upgrade. After it, all scenarios share the workers and the
    clock, so keep the jumps of ``advance`` to minutes.
    """

    def store(self, worker):
        """With the released code: bring a run to the state. ``worker`` is ``released_worker``."""
        raise NotImplementedError

    def before_workers_start(self):
        """With the checkout's code, after ``migrate``. Do not drain here."""

    def finish(self):
        """With the checkout's code, after a first ``drain``: end the run, by public names only."""
        raise NotImplementedError

    # Acting

    @property
    def name(self):
        return type(self).__name__

    def publish(self, nodes, suffix="", **header):
        name = self.name + suffix
        workflows.publish({"name": name, **header, "nodes": nodes})
        return name

    def start(self, nodes, input=None, *, order=None, input_fields=None, **header):
        """Publish and start the scenario's run, which no worker has seen yet."""
        if input_fields:
            header["input"] = input_fields
        name = self.publish(nodes, **header)
        self.run = str(workflows.start(name, input, user=user("ana"), subject=order).id)

    def begin(self, nodes, input=None, **options):
        self.start(nodes, input, **options)
        drain()

    def new_order(self, **fields):
        order = rows("Order").create(**fields)
        self.order_id = order.pk
        return order

    def edit_order(self, **fields):
        order = self.order()
        for name, value in fields.items():
            setattr(order, name, value)
        order.save()

    def approve(self, node, by="max", *, run=None):
        workflows.approve(self.request(node, run), user=user(by))
        drain()

    def send_back(self, node):
        workflows.send_back(self.request(node), user=user("max"), comment="Too much")
        drain()

    def resubmit(self, input=None):
        workflows.resubmit(self.run, user=user("ana"), input=input)
        drain()

    def retry(self, node):
        workflows.retry(self.run, node)
        drain()

    def send(self, name, data=None):
        workflows.send_event(name, data, run=self.run)
        drain()

    # Reading

    def order(self):
        return rows("Order").get(pk=self.order_id)

    def family(self):
        """The ids of the run and its descendants, those of earlier rounds included."""
        found, generation = [], [self.run]
        while generation:
            found += generation
            generation = [str(run.id) for run in Run.objects.filter(parent__in=generation)]
        return found

    def requests(self):
        return Wait.objects.filter(run__in=self.family(), kind="approval")

    def request(self, node, run=None):
        """The open request of this node, in the given run or anywhere in the family."""
        found = self.requests().filter(node=node, status="open")
        if run:
            found = found.filter(run=run)
        return found.get()

    def status(self, run=None):
        return workflows.describe(run or self.run)["status"]

    def node(self, name, run=None):
        return workflows.describe(run or self.run)["nodes"][name]

    def effects(self, field="name"):
        found = rows("Effect").filter(run_id__in=self.family()).order_by("id")
        return list(found.values_list(field, flat=True))

    def mailed_about(self, request):
        """The address of each mail that links to this request."""
        found = rows("Mail").filter(body__contains=str(request.id)).order_by("id")
        return [mail.address for mail in found]

    # Checking

    def note_what_is_stored(self):
        self.stored_rounds = {run: workflows.describe(run)["round"] for run in self.family()}
        self.stored_requests = [str(request.id) for request in self.requests()]

    def expect_end(self, status, *, effects, asked=(), new_rounds=0):
        """``effects`` are those of the run's whole life, in order. ``asked`` names the requests
        opened since the upgrade, and ``new_rounds`` counts from then too; ``None`` allows any.
        """
        expect(self.status(), status)
        expect(self.effects(), effects)
        opened = self.requests().exclude(id__in=self.stored_requests)
        expect(sorted(request.node for request in opened), sorted(asked))

        rounds = {run: workflows.describe(run)["round"] for run in self.stored_rounds}
        if new_rounds == 0:
            expect(rounds, self.stored_rounds)
        elif new_rounds is not None:
            expect(rounds[self.run], self.stored_rounds[self.run] + new_rounds)

        family = self.family()
        expect(list(Run.objects.filter(id__in=family, ended_at=None)), [])
        expect(list(Wait.objects.filter(run__in=family, status="open")), [])
        for request in self.requests():
            mails = Counter(self.mailed_about(request))
            assert all(count == 1 for count in mails.values()), f"mailed twice: {mails}"
