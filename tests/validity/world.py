"""One seed's run, its subject and its worker. All that the worker does is told to the ledger."""

from contextlib import suppress
from decimal import Decimal

import workflows
from tests.site.models import Claim
from tests.validity.family import show
from tests.validity.graphs import AMOUNTS
from tests.validity.handlers import Handlers, Killed
from tests.validity.ledger import Ledger
from tests.validity.snapshot import Snapshot
from tests.validity.violation import Violation
from tests.validity.worker import Worker

_MOST_TURNS = 200


class World:
    def __init__(self, rng, family):
        self.rng = rng
        self.family = family
        self.ledger = Ledger(family)
        self.handlers = Handlers(rng)
        self.worker = Worker()
        self.snapshot = Snapshot()
        self.subject = None
        self.uncalled = []
        self.unreported = []
        self.log = []
        self.reached = set()  # the landmarks by which a search measures its depth

    @property
    def amount(self):
        return self.subject.amount if self.subject else None

    def start(self, requester):
        for document in self.family.documents:
            workflows.publish(document)
        if self.family.has_subject:
            self.subject = Claim.objects.create(amount=Decimal(self.rng.choice(AMOUNTS)))
        values = {"amount": self.rng.choice(AMOUNTS)}
        self.log.append(f"start with {values}, and the subject's amount {self.amount}")
        workflows.start("flow", values, user=requester, subject=self.subject)

    def changed(self):
        self.snapshot = Snapshot()

    def plan(self):
        """Returns whether any run was due."""
        was_due, claims = self.worker.plan()
        if not self.worker.has_reports:
            self.unreported.clear()
            self.ledger.effects.reports_were_delivered()
        if not was_due:
            return False
        self.changed()
        claimed = [self.ledger.claimed(self.snapshot, claim) for claim in claims]
        self.uncalled += sorted(claimed, key=lambda each: each.path)
        names = "".join(f", claim {show(each.path)}" for each in claimed)
        self.log.append(f"  plan: {self.snapshot.root.status}{names}")
        self.ledger.planned(self.snapshot, self.amount)
        return True

    def call(self):
        claimed = self.uncalled.pop(self.rng.randrange(len(self.uncalled)))
        self.unreported.append(claimed)
        self.ledger.worker_saw(self.amount)
        with suppress(Killed):
            self.worker.call(claimed.claim)
        self.changed()
        calls = self.handlers.calls
        self.handlers.calls = []
        if not calls:
            self.log.append(f"  no handler is called for {show(claimed.path)}")
        for call in calls:
            before = self.amount
            if call.edits:
                self.subject.refresh_from_db()
                self.ledger.worker_saw(self.amount)
            self._log_call(claimed, call)
            self.ledger.called(claimed, call, amount_before=before, amount_after=self.amount)

    def deliver_messages(self):
        """Returns whether there were any."""
        if not self.worker.deliver_messages():
            return False
        self.changed()
        self.log.append("  deliver notices")
        return True

    def kill_worker(self):
        self.log.append("the worker dies")
        self.reached.add("death")
        self.ledger.worker_died(self.uncalled + self.unreported)
        self.uncalled.clear()
        self.unreported.clear()
        self.worker.die()

    def work_until_idle(self):
        for _ in range(_MOST_TURNS):
            while self.uncalled:
                self.call()
            if not self.plan() and not self.deliver_messages():
                self.ledger.worker_is_idle()
                return
        raise Violation("the worker never rests", f"it is still busy after {_MOST_TURNS} turns")

    def _log_call(self, claimed, call):
        verb = "resume" if call.resumes else call.role
        line = f"  {verb} {show((*claimed.path[:-1], call.name))}: {call.answer.name.lower()}"
        if call.pause or call.result:
            line += f" {call.pause or call.result}"
        if call.edits:
            self.reached.add("step's edit")
            line += f", and the amount is now {self.amount}"
        if call.role == "undo":
            self.reached.add("compensation")
        self.log.append(line)
