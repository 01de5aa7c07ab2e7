"""The request of an approval or a task, with all that its rules need, and who can still vote."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from workflows.db.tables import table
from workflows.graph import schema
from workflows.graph.values import digest
from workflows.models import Approver, Decision, Run, Wait
from workflows.models.approvals import Role
from workflows.models.nodes import node_of
from workflows.people.directory import Directory
from workflows.people.naming import former_owners
from workflows.people.persons import Person
from workflows.people.principals import Kind, Principal

# The first that applies is given as the reason.
_BARS = (Role.REQUESTER, Role.EXCLUDED, Role.UPSTREAM, Role.OPERATOR, Role.VOTED)
_SETS_OF_PEOPLE = (Kind.GROUP, Kind.GROUP_NAME, Kind.PERMISSION)


@dataclass
class Request:
    run: Run
    wait: Wait
    decisions: list[Decision] = field(default_factory=list)
    # For each role, those who have it, in the order in which they were named.
    roles: dict[str, dict[Principal, None]] = field(default_factory=lambda: defaultdict(dict))

    @classmethod
    def load_many(
        cls, pairs: Iterable[tuple[Run, Wait]], named: list[Approver] | None = None
    ) -> list[Self]:
        """In two queries, however many there are. ``named``: their approvers, if already read."""
        requests = {wait.id: cls(run, wait) for run, wait in pairs}
        for row in table(Approver).having("wait_id", requests) if named is None else named:
            if row.wait_id in requests:
                requests[row.wait_id].add(Principal(row.principal), row.role)
        if voted := [key for key, request in requests.items() if request._has_votes]:
            found = table(Decision).having("wait_id", voted)
            for decision in sorted(found, key=lambda decision: decision.at):
                requests[decision.wait_id].decisions.append(decision)
        return list(requests.values())

    @classmethod
    def load(cls, run: Run, wait: Wait) -> Self:
        return cls.load_many([(run, wait)])[0]

    def add(self, principal: Principal, role: str) -> bool:
        """Returns whether it is new, and so has yet to be stored."""
        is_new = principal not in self.roles[role]
        self.roles[role][principal] = None
        return is_new

    @property
    def _has_votes(self) -> bool:
        wait = self.wait
        return bool(wait.approvals or wait.rejections or wait.added or not wait.is_open)

    @property
    def node(self) -> schema.Asking:
        return self.run.graph.asking[node_of(self.wait.node)]

    @property
    def named(self) -> list[Principal]:
        return list(self.roles[Role.APPROVER])

    @property
    def principals(self) -> list[Principal]:
        """Whoever is named or barred."""
        return [principal for some in self.roles.values() for principal in some]

    def names(self, person: Person) -> bool:
        return not self.roles[Role.APPROVER].keys().isdisjoint(person.principals)

    def require(self, key: Principal, name: str) -> bool:
        """Add somebody whose yes is needed too. Returns whether a row has to be stored for them.

        Such a *guest* is named only so that they are asked. That gives them no part in the quorum.
        """
        is_guest = self.add(key, Role.APPROVER)
        added = self.wait.added or {}
        self.wait.added = added if key in added else {**added, key: {}}
        self.amend_added(key, name=name, is_guest=is_guest, is_replaced=False)
        return is_guest

    def is_regular(self, person: Person) -> bool:
        """Whether their vote counts towards the quorum."""
        entry = (self.wait.added or {}).get(person.key)
        own = person.principals
        if entry and entry["is_guest"]:
            own = (own - {person.key}) | self.other_selves(person)
        return not self.roles[Role.APPROVER].keys().isdisjoint(own)

    def regular(self, people: list[Person]) -> list[Person]:
        return list(filter(self.is_regular, people)) if self.wait.added else people

    def amend_added(self, key: str, **notes: Any) -> None:
        if key in (added := self.wait.added or {}):
            self.wait.added = {**added, key: {**added[key], **notes}}

    @property
    def still_required(self) -> dict[str, str]:
        """By key, the names of those who were added and have yet to say yes."""
        yeses = {d.voter for d in self.decisions if d.verdict == Decision.Verdict.APPROVED}
        return {
            key: entry["name"]
            for key, entry in (self.wait.added or {}).items()
            if not (entry["is_replaced"] or key in yeses)
        }

    def unable_to_add_their_yes(self, voters: list[Person]) -> dict[str, str]:
        able = {person.key for person in voters}
        return {key: name for key, name in self.still_required.items() if key not in able}

    def bar(self, person: Person) -> Role | None:
        """The role that keeps this person from deciding, if any."""
        known_as = person.principals | person.aliases
        bars = (role for role in _BARS if not self.roles[role].keys().isdisjoint(known_as))
        return next(bars, None)

    def vote_of(self, person: Person) -> Decision | None:
        """The vote that this person cast, or that was cast for them."""
        keys = {person.key, *person.aliases}
        return next((d for d in self.decisions if d.actor in keys or d.voter in keys), None)

    def other_selves(self, person: Person) -> set[Principal]:
        """The accounts behind an address; or an account's addresses that this request names.

        Those of the past count too, since people can change their own address.
        """
        root = self.run.outermost
        if not person.has_account:
            owners = {each for each in person.aliases if each.kind == Kind.ACCOUNT}
            return owners.union(former_owners(root, person.key))
        addresses = (each for each in self.roles[Role.APPROVER] if each.kind == Kind.ADDRESS)
        return {
            address
            for address in addresses
            if address in person.aliases or person.key in former_owners(root, address)
        }

    def has_seat(self, person: Person) -> bool:
        """Whether this person has a vote of their own that is still to be cast."""
        return (
            person.is_active
            and self.names(person)
            and not (self.bar(person) or self.vote_of(person))
        )

    def still_to_vote(self, directory: Directory) -> list[Person]:
        # A bar on one person needs no lookup: each already carries their own key and names.
        barred_sets = [each for each in self.principals if each.kind in _SETS_OF_PEOPLE]
        found: dict[Principal, Person] = {}
        for principal, members in directory.members([*self.named, *barred_sets]).items():
            for person in members:
                known = found.get(person.key, person)
                found[person.key] = replace(known, principals=known.principals | {principal})
        seated = {key: person for key, person in found.items() if self.has_seat(person)}
        # Somebody named both by account and by address has one vote, and is counted once.
        return [
            person
            for key, person in seated.items()
            if person.has_account or seated.keys().isdisjoint(person.aliases - {key})
        ]

    def settlement(self) -> str | None:
        """The status with which the votes so far close the request, if they do."""
        wait, last = self.wait, self.decisions[-1]
        quorum = wait.quorum or 1
        if last.verdict == Decision.Verdict.COMPLETED:
            return Wait.Status.COMPLETED
        if last.verdict == Decision.Verdict.APPROVED:
            is_approved = wait.approvals >= quorum and not self.still_required
            return Wait.Status.APPROVED if is_approved else None
        if self.node.veto or last.voter in self.still_required:
            return Wait.Status.REJECTED
        left = len(self.regular(self.still_to_vote(Directory())))
        return Wait.Status.REJECTED if wait.approvals + left < quorum else None


def fingerprint(wait: Wait) -> str:
    """Binds a decision to the request that was read. What a request shows never changes."""
    return digest([wait.id, wait.values_number])
