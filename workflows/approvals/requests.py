"""An approval request with all that its rules need, and the count of who can still vote."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Self

from workflows.approvals import people
from workflows.approvals.people import Person
from workflows.db.tables import table
from workflows.graph import schema
from workflows.models import Approver, Decision, Run, Wait
from workflows.models.approvals import Role
from workflows.models.nodes import node_of

Directory = Callable[[str], list[Person]]


@dataclass
class Request:
    run: Run
    wait: Wait
    approvers: list[Approver] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)

    @classmethod
    def load_many(
        cls, pairs: Iterable[tuple[Run, Wait]], named: list[Approver] | None = None
    ) -> list[Self]:
        """In two queries, however many there are. ``named``: their approvers, if already read."""
        requests = {wait.id: cls(run, wait) for run, wait in pairs}
        approvers, decisions = table(Approver), table(Decision)
        if named is None:
            named = approvers.having("wait_id", requests)
        for approver in named:
            if approver.wait_id in requests:
                requests[approver.wait_id].approvers.append(approver)
        if voted := [key for key, request in requests.items() if request._has_votes]:
            found = decisions.having("wait_id", voted)
            for decision in sorted(found, key=lambda decision: decision.at):
                requests[decision.wait_id].decisions.append(decision)
        return list(requests.values())

    @classmethod
    def load(cls, run: Run, wait: Wait) -> Self:
        return cls.load_many([(run, wait)])[0]

    @property
    def _has_votes(self) -> bool:
        return bool(self.wait.approvals or self.wait.rejections or not self.wait.is_open)

    @property
    def node(self) -> schema.Approval:
        return self.run.graph.approvals[node_of(self.wait.node)]

    @property
    def named(self) -> list[str]:
        return [each.principal for each in self.approvers if each.role == Role.APPROVER]

    def names(self, person: Person) -> bool:
        return not person.principals.isdisjoint(self.named)

    def bar(self, person: Person) -> str | None:
        """The role that keeps this person from deciding, if any."""
        known_as = person.principals | person.aliases
        bars = (each for each in self.approvers if each.role != Role.APPROVER)
        return next((each.role for each in bars if each.principal in known_as), None)

    def vote_of(self, person: Person) -> Decision | None:
        """The vote that this person cast, or that was cast for them."""
        keys = {person.key, *person.aliases}
        return next((d for d in self.decisions if d.actor in keys or d.voter in keys), None)

    def has_seat(self, person: Person) -> bool:
        """Whether this person has a vote of their own that is still to be cast."""
        return (
            person.is_active
            and self.names(person)
            and not (self.bar(person) or self.vote_of(person))
        )

    def still_to_vote(self, directory: Directory = people.named_by) -> list[Person]:
        found: dict[str, Person] = {}
        # A bar on one account needs no lookup: each person already carries their own key.
        lookups = [
            each.principal
            for each in self.approvers
            if each.role == Role.APPROVER or not each.principal.startswith(("user", "email"))
        ]
        for principal in lookups:
            for person in directory(principal):
                known = found.get(person.key, person)
                found[person.key] = replace(known, principals=known.principals | {principal})
        seated = {key: person for key, person in found.items() if self.has_seat(person)}
        # Somebody named both by account and by address has one vote, and is counted once.
        return [
            person
            for person in seated.values()
            if person.has_account or person.aliases.isdisjoint(seated)
        ]

    def settlement(self) -> str | None:
        """The status with which the votes so far close the request, if they do."""
        wait = self.wait
        quorum = wait.quorum or 1
        if wait.approvals >= quorum:
            return Wait.Status.APPROVED
        if self.decisions[-1].verdict == Decision.Verdict.REJECTED and (
            self.node.veto or wait.approvals + len(self.still_to_vote()) < quorum
        ):
            return Wait.Status.REJECTED
        return None
