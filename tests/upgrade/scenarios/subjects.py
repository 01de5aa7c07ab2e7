from pathlib import Path

import pytest
from django.contrib.auth import get_user_model
from django.core.files.base import ContentFile

import workflows
from tests.upgrade.scenario import AMOUNT, Scenario, approval, event, expect, rows, step, user
from workflows.testing import advance, drain


def begin_with_people_and_a_file(scenario):
    """Leaves "lead" approved and "review" open. The order's owner is asked after that."""
    owner, *watchers = (
        get_user_model().objects.create_user(f"{scenario.name}-{role}")
        for role in ("owner", "second", "first")
    )
    contract = ContentFile(b"Pay 100.", name=f"{scenario.name}.txt")
    order = scenario.new_order(owner=owner, contract=contract)
    order.watchers.set(watchers)
    nodes = {
        "lead": approval("user:lea"),
        "review": approval(after="lead"),
        "owner": approval("from:subject.owner", after="review"),
        "pay": step(after="owner"),
    }
    subject = {"model": "host.Order", "fields": ["amount", "owner", "watchers", "contract"]}
    scenario.begin(nodes, order=order, subject=subject)
    scenario.approve("lead", "lea")


def finish_unedited(scenario):
    scenario.approve("review")
    scenario.approve("owner", scenario.order().owner.username)
    scenario.expect_end("success", effects=["pay"], asked=["owner"])


def finish_edited(scenario):
    stored = scenario.requests().get(node="review", id__in=scenario.stored_requests)
    with pytest.raises(workflows.Conflict):
        workflows.approve(stored, user=user("max"))
    drain()
    scenario.approve("lead", "lea")
    scenario.approve("review")
    scenario.approve("owner", scenario.order().owner.username)
    scenario.expect_end("success", effects=["pay"], asked=["lead", "review", "owner"], new_rounds=1)


def change_too_late(scenario):
    nodes = {
        "review": approval(),
        "ship": step(after="review"),
        "delivery": event("delivered", after="ship"),
        "pay": step(after="delivery"),
    }
    scenario.begin(nodes, order=scenario.new_order(), subject=AMOUNT)
    scenario.approve("review")
    scenario.edit_order(amount=10_000)
    drain()
    expect(scenario.status(), "blocked")


class SubjectWithUsersAndAFileDoesNotLookEdited(Scenario):
    def store(self, worker):
        begin_with_people_and_a_file(self)

    def finish(self):
        self.order().save()
        drain()
        finish_unedited(self)


class RenamingAUserIsNoEdit(Scenario):
    def store(self, worker):
        begin_with_people_and_a_file(self)

    def before_workers_start(self):
        order = self.order()
        for person in (order.owner, order.watchers.first()):
            person.username += "-renamed"
            person.save()

    def finish(self):
        finish_unedited(self)


class NewContentUnderTheSameFileNameIsAnEdit(Scenario):
    def store(self, worker):
        begin_with_people_and_a_file(self)

    def before_workers_start(self):
        Path(self.order().contract.path).write_bytes(b"Pay 900.")

    def finish(self):
        finish_edited(self)


class EditAfterTheUpgradeBeginsARound(Scenario):
    def store(self, worker):
        begin_with_people_and_a_file(self)

    def finish(self):
        self.order().watchers.add(user("fin"))
        finish_edited(self)


class UnnoticedChangeOfOwnerIsStillAnEdit(Scenario):
    """The migration must convert the run's copy, and not take a new one from the database."""

    def store(self, worker):
        begin_with_people_and_a_file(self)
        rows("Order").filter(pk=self.order_id).update(owner=user("fin"))

    def finish(self):
        finish_edited(self)


class UnnoticedChangeOfFileIsStillAnEdit(Scenario):
    def store(self, worker):
        begin_with_people_and_a_file(self)
        storage = self.order().contract.storage
        name = storage.save("another.txt", ContentFile(b"Pay 10,000."))
        rows("Order").filter(pk=self.order_id).update(contract=name)

    def finish(self):
        finish_edited(self)


class EditThatNoWorkerSawBeginsOneRound(Scenario):
    def store(self, worker):
        begin_with_people_and_a_file(self)
        self.edit_order(amount=10_000)

    def finish(self):
        expect(self.request("lead").round, 2)
        finish_edited(self)


class EditByAStepAsksNobodyAgain(Scenario):
    def store(self, worker):
        nodes = {
            "lead": approval("user:lea"),
            "discount": step("discount", after="lead", redo=False),
            "review": approval(after="discount"),
            "pay": step(after="review"),
        }
        self.begin(nodes, order=self.new_order(), subject=AMOUNT)
        self.approve("lead", "lea")
        expect(self.order().amount, 90)

    def finish(self):
        self.approve("review")
        expect(self.order().amount, 90)
        self.expect_end("success", effects=["discount", "pay"])


class EditByAStepThatWasNotDeliveredAsksNobodyAgain(Scenario):
    def store(self, worker):
        nodes = {
            "review": approval(),
            "discount": step("discount", after="review"),
            "pay": step(after="discount"),
        }
        self.begin(nodes, order=self.new_order(), subject=AMOUNT)
        workflows.approve(self.request("review"), user=user("max"))
        worker.claim_and_call()

    def finish(self):
        expect(self.order().amount, 90)
        self.expect_end("success", effects=["discount", "pay"])


class SubjectChangedTooLateBlocksUntilItIsRestored(Scenario):
    def store(self, worker):
        change_too_late(self)

    def finish(self):
        self.send("delivered")
        expect((self.status(), self.effects()), ("blocked", ["ship"]))
        self.edit_order(amount=100)
        advance("2m")
        self.expect_end("success", effects=["ship", "pay"])


class RestorationThatNoWorkerSawUnblocks(Scenario):
    def store(self, worker):
        change_too_late(self)
        self.edit_order(amount=100)

    def finish(self):
        expect(self.status(), "paused")
        self.send("delivered")
        self.expect_end("success", effects=["ship", "pay"])


class DeletionThatNoWorkerSawCancels(Scenario):
    def store(self, worker):
        begin_with_people_and_a_file(self)
        self.order().delete()

    def finish(self):
        self.expect_end("cancelled", effects=[])


class SubjectStillHasOnlyOneLiveRun(Scenario):
    def store(self, worker):
        self.begin({"review": approval()}, order=self.new_order(), subject=AMOUNT)

    def finish(self):
        with pytest.raises(workflows.Conflict) as refusal:
            workflows.start(self.name, subject=self.order())
        expect(refusal.value.code, "subject_in_use")
        self.approve("review")
        self.expect_end("success", effects=[])
