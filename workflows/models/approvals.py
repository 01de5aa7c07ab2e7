"""Who may decide a request, and who did.

People are stored as the text of a ``people.principals.Principal``, which holds any kind of primary
key and outlives the account.
"""

from collections.abc import Collection
from datetime import datetime

from django.conf import settings
from django.db import models
from django.utils.translation import gettext_lazy as _

from workflows.graph import limits
from workflows.models.fields import DataField, ExactField
from workflows.models.waits import Wait


class Approval(Wait):
    """The waits that people decide, under the name that the admin gives them."""

    class Meta:
        proxy = True
        verbose_name = _("approval")
        verbose_name_plural = _("approvals")
        default_permissions = ()


class Role(models.TextChoices):
    """Every role but the first bars a person, whatever else names them."""

    APPROVER = "approver"
    REQUESTER = "requester"
    EXCLUDED = "excluded"
    UPSTREAM = "upstream"  # approved or completed a node in `distinct_from`
    OPERATOR = "operator"  # reassigned the request
    VOTED = "voted"  # has voted as somebody else: by link instead of by account, or the reverse


class ApproverQuerySet(models.QuerySet["Approver"]):
    def asking(self, principals: Collection[str]) -> "ApproverQuerySet":
        return self.filter(self.asks(principals))

    @staticmethod
    def asks(principals: Collection[str], path: str = "") -> models.Q:
        """``asking``, as a filter on another table. ``path`` leads from there to this one."""
        # `current=True` is a bare column in SQL, which SQLite does not look up in an index.
        wanted = {"principal__in": principals, "role": Role.APPROVER, "current__in": [True]}
        return models.Q(**{path + lookup: value for lookup, value in wanted.items()})


class Approver(models.Model):
    Role = Role

    pk = models.CompositePrimaryKey("wait_id", "principal", "role")
    wait = models.ForeignKey(
        Wait, models.CASCADE, related_name="approvers", db_constraint=False, db_index=False
    )
    principal = ExactField(max_length=255)
    role = models.CharField(max_length=10, choices=Role)
    # Cleared some time after the wait closes, so that an inbox reads no old requests.
    current = models.BooleanField(default=True)
    # Copies of the wait's, which never change, so that an index holds each inbox in order.
    opened_at = models.DateTimeField(null=True)
    deadline = models.DateTimeField(null=True)  # its `wanted_by`

    objects = ApproverQuerySet.as_manager()

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(
                fields=["principal", "role", "current", "opened_at", "wait"],
                name="workflows_approver_opened",
            ),
            models.Index(
                fields=["principal", "role", "current", "deadline", "opened_at", "wait"],
                name="workflows_approver_deadline",
            ),
        ]

    def __str__(self) -> str:
        return str(self.principal)


class Verdict(models.TextChoices):
    APPROVED = "approved", _("Approved")
    REJECTED = "rejected", _("Rejected")
    SENT_BACK = "sent_back", _("Sent back")
    COMPLETED = "completed", _("Completed")  # a task


class Decision(models.Model):
    """One vote. Under a delegation the ``actor`` casts the vote of the ``voter``."""

    Verdict = Verdict

    pk = models.CompositePrimaryKey("wait_id", "voter")
    wait = models.ForeignKey(
        Wait, models.CASCADE, related_name="decisions", db_constraint=False, db_index=False
    )
    voter = ExactField(max_length=255)
    voter_name = models.TextField()
    actor = ExactField(max_length=255)
    actor_name = models.TextField(_("by"))
    usernames = DataField()  # [the actor's, the voter's]
    verdict = models.CharField(_("decision"), max_length=10, choices=Verdict)
    comment = models.TextField(_("comment"), blank=True)
    data = DataField()
    at = models.DateTimeField(_("time"))

    class Meta:
        verbose_name = _("decision")
        default_permissions = ()
        ordering = ("at",)
        constraints = [
            models.UniqueConstraint(fields=["actor", "wait"], name="workflows_one_vote_each")
        ]

    def __str__(self) -> str:
        return f"{self.get_verdict_display()}: {self.actor_name}"

    @property
    def is_delegated(self) -> bool:
        return bool(self.actor != self.voter)


class DelegationQuerySet(models.QuerySet["Delegation"]):
    def unended(self, now: datetime) -> "DelegationQuerySet":
        return self.filter(models.Q(ends=None) | models.Q(ends__gt=now))

    def in_force(self, now: datetime) -> "DelegationQuerySet":
        return self.unended(now).filter(starts__lte=now)


class Delegation(models.Model):
    """``to`` may decide for ``user`` between two times. It does not chain."""

    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, verbose_name=_("away"), related_name="+"
    )
    to = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, verbose_name=_("delegate"), related_name="+"
    )
    starts = models.DateTimeField(_("from"))
    ends = models.DateTimeField(_("until"), null=True, blank=True)
    workflow = ExactField(_("workflow"), max_length=limits.NAME, blank=True)  # blank: all

    objects = DelegationQuerySet.as_manager()

    class Meta:
        verbose_name = _("delegation")
        verbose_name_plural = _("delegations")
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.user} → {self.to}"

    def covers(self, workflow: str) -> bool:
        return self.workflow in ("", workflow)

    def limit(self, column: str) -> models.Q:
        """``covers``, as a filter on a column that holds a workflow's name."""
        return models.Q(**{column: self.workflow}) if self.workflow else models.Q()
