"""The entries of ``WORKFLOWS["WEBHOOKS"]``.

They are read leniently, so that a mistake in one fails its deliveries and never a decision.
System checks name the mistake.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from hashlib import sha256

from workflows import conf
from workflows.models.deliveries import MAIL
from workflows.notifications.happenings import KINDS, Happening


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    url: str = field(repr=False)  # Slack's is itself a secret
    secret: str = field(repr=False)
    format: str
    happenings: Collection[str]
    workflows: Collection[str] | None  # None: all

    def wants(self, happening: Happening) -> bool:
        about = self.workflows is None or happening.run.workflow in self.workflows
        return about and happening.kind in self.happenings

    @property
    def destination(self) -> str:
        """What its deliveries are stored under."""
        return f"{self.format[:8]}:{sha256(self.url.encode()).hexdigest()[:24]}"


def configured() -> list[Endpoint]:
    return [
        Endpoint(
            url=str(entry.get("URL")),
            secret=entry.get("SECRET") or "",
            format=str(entry.get("FORMAT", "json")),
            happenings=entry.get("HAPPENINGS", KINDS) or (),
            workflows=_names(entry.get("WORKFLOWS")),
        )
        for entry in conf.option("WEBHOOKS") or ()
        if isinstance(entry, dict)
    ]


def destinations() -> set[str]:
    """Where deliveries can go. Those for a webhook that has left the settings stay pending."""
    return {MAIL, *(endpoint.destination for endpoint in configured())}


def _names(given: object) -> Collection[str] | None:
    return given if given is None or isinstance(given, list | tuple | set) else ()
