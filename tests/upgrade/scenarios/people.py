"""Runs that knew people by name. They are renamed only after the upgrade."""

from django.contrib.auth.models import Group, User

import workflows
from tests.upgrade.scenario import Scenario, approval, event, expect, user


def member(name, *groups):
    found = User.objects.create_user(name)
    found.groups.set([Group.objects.get_or_create(name=group)[0] for group in groups])


def deciders(request):
    return [each.username for each in workflows.deciders(request)]


class RenamedGroupsKeepTheirPartsInAnOpenRequest(Scenario):
    def store(self, worker):
        member("clerk", "Clerks")
        member("temp", "Clerks", "Temps")
        self.begin({"review": approval("group:Clerks", exclude="group:Temps")})

    def finish(self):
        Group.objects.filter(name="Clerks").update(name="Office")
        Group.objects.filter(name="Temps").update(name="Contractors")
        expect(deciders(self.request("review")), ["clerk"])
        self.approve("review", "clerk")
        self.expect_end("success", effects=[])


class RequestYetToOpenHasThePeopleThatItsNamesMeant(Scenario):
    def store(self, worker):
        for name in ("author", "reviewer"):
            member(name, "Engineers")
        review = approval(
            ["user:reviewer", "user:author"],
            after="delivery",
            exclude=["from:input.author", "user:nobody.at.all"],
        )
        self.begin({"delivery": event("delivered"), "review": review}, {"author": "AUTHOR"})

    def finish(self):
        for name in ("author", "reviewer"):
            User.objects.filter(username=name).update(username=f"{name}2")
        member("reviewer")
        self.send("delivered")
        expect(deciders(self.request("review")), ["reviewer2"])
        self.approve("review", "reviewer2")
        self.expect_end("success", effects=[], asked=["review"])


class BarOnANameThatNobodyHadStillHolds(Scenario):
    def store(self, worker):
        member("keeper", "Keepers")
        self.begin({"review": approval("group:Keepers", exclude="user:latecomer")})

    def finish(self):
        member("latecomer", "Keepers")
        assert not workflows.inbox(user("latecomer"))
        self.approve("review", "keeper")
        self.expect_end("success", effects=[])


class SameDocumentIsStillTheSameVersion(Scenario):
    def store(self, worker):
        self.begin({"review": approval(timeout="30d")})

    def finish(self):
        document = {"name": self.name, "nodes": {"review": approval(timeout="30d")}}
        version = workflows.publish(document)
        expect((version.number, version.document["nodes"]["review"]["veto"]), (1, True))
        self.approve("review")
        self.expect_end("success", effects=[])
