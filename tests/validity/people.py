"""What people do to a run. Each command returns whether it was accepted, and tells the ledger."""

from decimal import Decimal
from itertools import count

import workflows
from tests.site.models import Claim
from tests.validity.family import ON_END, node_name, show
from tests.validity.graphs import AMOUNTS, LARGE, SMALL
from tests.validity.snapshot import REPAIRABLE, Record
from workflows import Conflict, InvalidInput, NotAllowed
from workflows.models import Wait


class People:
    def __init__(self, world, requester, approvers):
        self.world = world
        self.rng = world.rng
        self.ledger = world.ledger
        self.requester = requester
        self.approvers = approvers
        self._votes = count(1)
        self._voted = set()
        self._refusal = None

    def vote(self, decide, path, wait, **options):
        """The approvers try in a random order, since some may be barred."""
        item = None
        if "for_each" in self.world.family.node(path):
            item = Wait.objects.get(id=wait["id"]).item
        shown = self.ledger.votes.read_request(self.world.snapshot, path, item)
        yet_to_vote = [user for user in self.approvers if (wait["id"], user) not in self._voted]
        self.rng.shuffle(yet_to_vote)
        for user in yet_to_vote:
            comment = f"vote {next(self._votes)}"
            text = f"{user.username}: {decide.__name__} {show(path)} ({comment}) {options or ''}"
            if self._try(text, decide, wait["id"], user=user, comment=comment, **options):
                self.ledger.votes.shown[comment] = shown
                self._voted.add((wait["id"], user))
                return True
            if isinstance(self._refusal, Conflict):
                break
        return False

    def send_back(self, path, wait):
        node, before = self.world.family.node(path), self.world.snapshot
        ways = [*([None] if node.get("allow_send_back") else []), *node.get("send_back_to", ())]
        to = self.rng.choice(ways)
        before.describe(path[:-1])
        if self.vote(workflows.send_back, path, wait, to=to) and to:
            self.ledger.votes.sent_back_to(before, (*path[:-1], to))
            self.world.reached.add("send-back to a node")

    def complete(self, path, wait):
        world, user = self.world, self.rng.choice(self.approvers[:2])
        fault = self.ledger.why_task_must_wait(world.snapshot, path, world.amount)
        data = {"n": self.rng.choice([SMALL, LARGE])}
        text = f"{user.username}: complete {show(path)} with {data}"
        if not self._try(text, workflows.complete, wait["id"], user=user, data=data):
            return False
        if fault:
            raise fault
        self.ledger.task_was_completed(path, user)
        return True

    def resubmit(self, run_path, values=None):
        run = self.world.snapshot.by_path[run_path]
        text = f"resubmit {show(run_path)} with {values}"
        return self._try(text, workflows.resubmit, run.id, user=self.requester, input=values)

    def send_event(self, path, wait, error=None):
        address = {"key": wait["key"]}
        if wait["key"] is None:
            address = {"run": self.world.snapshot.by_path[path[:-1]].id}
        data = self.rng.choice(AMOUNTS)
        text = f"send {error or data} to {show(path)}"
        accepted = self._try(
            text, workflows.send_event, wait["event"], data, error=error, **address
        )
        if accepted and error:
            self.ledger.effects.event_failed(wait["event"])
        return accepted

    def edit(self, amount, *, signal):
        subject = self.world.subject
        subject.amount = Decimal(amount)
        self.world.log.append(f"{'save' if signal else 'update'} the amount as {amount}")
        if signal:
            subject.save()
        else:
            Claim.objects.filter(pk=subject.pk).update(amount=amount)
        self.world.changed()

    def cancel(self, run_path):
        run = self.world.snapshot.by_path[run_path]
        return self._try(f"cancel {show(run_path)}", workflows.cancel, run.id)

    def retry(self, record):
        before = self.world.snapshot
        text = f"retry {show(record.path)}"
        accepted = self._try(text, workflows.retry, record.run.id, record.name)
        if accepted:
            self.ledger.retried(before, record)
        return accepted

    def set_result(self, record):
        result = self.rng.choice(AMOUNTS)
        text = f"set the result of {show(record.path)} to {result}"
        accepted = self._try(text, workflows.set_result, record.run.id, record.name, result)
        if accepted:
            self.ledger.result_was_set(record, result)
        return accepted

    def say_whether_it_happened(self, record):
        """The operator looks the step up in the outside system, and tells the truth."""
        if record.path in self.ledger.effects.standing or record.compensation_failed:
            return self.set_result(record)
        text = f"say that {show(record.path)} did not happen"
        arguments = (record.run.id, record.name, None)
        accepted = self._try(text, workflows.set_result, *arguments, happened=False)
        if accepted:
            self.ledger.in_doubt.discard(record.path)
        return accepted

    def sent_back(self):
        snapshot = self.world.snapshot
        live = [run_path for run_path, run in snapshot.by_path.items() if run.ended_at is None]
        return [run_path for run_path in live if snapshot.describe(run_path)["sent_back"]]

    def failures(self):
        """The nodes, compensations and on_end handlers that an operator might repair."""
        snapshot = self.world.snapshot
        found = [
            record
            for record in snapshot.all_records()
            if record.status in REPAIRABLE or record.compensation_failed
        ]
        for run_path, run in snapshot.by_path.items():
            progress = snapshot.describe(run_path)["on_end"]
            if progress and progress["status"] == "failed":
                found.append(Record((*run_path, ON_END), run, progress))
        return found

    def steps_in_doubt(self):
        """The steps whose worker died, and that a blocked run's reason names."""
        snapshot = self.world.snapshot
        reasons = " ".join(run.reason or "" for run in snapshot.blocked)
        quoted = " ".join(reasons.split('"')[1::2])
        if not quoted:
            return []
        return [
            record
            for record in snapshot.all_records()
            if record.path in self.ledger.in_doubt and node_name(record.name) in quoted
        ]

    def outdated_steps(self):
        found = []
        for run_path, run in self.world.snapshot.by_path.items():
            records = self.world.snapshot.records(run_path) if run.reason else ()
            found += [each for each in records if f'"{each.name}" cannot be called' in run.reason]
        return found

    def vouch(self, record):
        """The operator finds that its work will do as it is."""
        text, result = f"vouch for {show(record.path)}", SMALL
        if self.world.family.node(record.path)["type"] == "task":
            result = {"data": {"n": SMALL}, "person": "", "comment": ""}
        arguments = (workflows.set_result, record.run.id, record.name, result)
        if self._try(text, *arguments, happened=False):
            return True
        accepted = self._try(text, *arguments)
        if accepted:
            self.ledger.result_was_set(record, result)
        return accepted

    def _try(self, text, command, *arguments, **options):
        self.world.log.append(text)
        try:
            command(*arguments, **options)
        except (Conflict, NotAllowed, InvalidInput) as refusal:
            self._refusal = refusal
            self.world.log[-1] += f": refused ({refusal.code})"
            return False
        finally:
            self.world.changed()
        self.world.reached.add(command.__name__)
        return True
