from types import SimpleNamespace
from typing import Any

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _
from rest_framework import serializers

from workflows import models
from workflows.api.arguments import Arguments, DayOrMoment, Moment, Text
from workflows.api.base import Endpoint, operation
from workflows.api.paging import Paged, Pager, page_of
from workflows.db.transactions import atomically
from workflows.engine.commands.approvers import delegate
from workflows.exceptions import InvalidInput, NotAllowed, NotFound
from workflows.people.directory import find_account
from workflows.reading.shapes import Shape


class Delegation(Shape):
    id = serializers.IntegerField()
    user = serializers.CharField(help_text="Who is away.")
    to = serializers.CharField()
    starts = Moment()
    ends = Moment(allow_null=True)
    workflow = serializers.CharField(allow_blank=True, help_text="Blank for every workflow.")


class Delegate(Arguments):
    to = Text(254, help_text="A username or a mail address.")
    starts = DayOrMoment(required=False, allow_null=True, help_text="By default, now.")
    ends = DayOrMoment(required=False, allow_null=True, help_text="A date includes that day.")
    workflow = Text(required=False, allow_null=True, allow_blank=True)


def _shown(delegation: models.Delegation) -> SimpleNamespace:
    names = {"user": delegation.user.get_username(), "to": delegation.to.get_username()}
    return SimpleNamespace(**vars(delegation), **names)


def _own(user: Any) -> QuerySet[models.Delegation]:
    return models.Delegation.objects.filter(Q(user=user.pk) | Q(to=user.pk))


class Delegations(Endpoint):
    @operation("list_delegations", Paged, page_of(Delegation))
    def get(self, **query: Any) -> Any:
        """List the delegations that you have given or been given, newest first."""
        pager = Pager.take(self.request, query, "id", descending=True)
        found = _own(self.user).select_related("user", "to")
        return pager.page([found], lambda rows: list(map(_shown, rows)))

    @operation("delegate", Delegate, Delegation, status=201)
    def post(self, to: str, **given: Any) -> Any:
        """Let another person decide for you."""
        try:
            return _shown(delegate(self.user, find_account(to), **given))
        except NotFound:  # its message names other workflows
            message = _("There is no such workflow.")
            raise InvalidInput(message, fields={"workflow": [message]}) from None


class OneDelegation(Endpoint):
    @operation("end_delegation", status=204, refusals=(404,))
    def delete(self) -> None:
        """End a delegation that you gave."""
        delegation = _own(self.user).filter(id=self.kwargs["number"]).first()
        if delegation is None:
            raise NotFound(_("There is no such delegation."))
        if delegation.user_id != self.user.pk:
            raise NotAllowed(_("Only the person who gave a delegation can end it."))
        atomically(models.Delegation.objects.filter(id=delegation.id).delete)
