"""Notices when somebody leaves, and has the open requests that named them recounted.

The host's transaction writes one message, however many requests there are. A worker finds those.
"""

from datetime import timedelta
from typing import Any

from django.apps import apps
from django.contrib.auth import get_user_model
from django.db import DEFAULT_DB_ALIAS
from django.db.models import Q
from django.db.models.signals import m2m_changed, post_delete, post_save, pre_delete

from workflows.db import accounts
from workflows.db.bounds import up_to
from workflows.engine.core.instructions import Recount
from workflows.engine.core.unit_of_work import UnitOfWork
from workflows.models import Approver, Delegation, RunMessage, Wait
from workflows.models.subjects import relatives_of
from workflows.models.waits import REQUEST_KINDS
from workflows.people import directory, persons
from workflows.people.principals import Kind, Principal

_BATCH = 500
_BETWEEN_BATCHES = timedelta(seconds=1)  # a large group's requests must not hold up other runs


def watch() -> None:
    users: Any = get_user_model()
    for model in relatives_of(users):
        post_save.connect(_saved, model)
        pre_delete.connect(_leaving, model)
    for signal in (post_save, post_delete):
        signal.connect(_delegation_changed, Delegation)
    if accounts.has_field("groups"):
        groups: Any = apps.get_model("auth.Group")
        for model in relatives_of(groups):
            pre_delete.connect(_leaving, model)
        for relation in (users.groups, users.user_permissions, groups.permissions):
            m2m_changed.connect(_membership_changing, relation.through)


def follow(changes: UnitOfWork, departure: dict[str, Any]) -> None:
    waits = Wait.objects.open().filter(_affected_by(departure)).order_by("id")
    if departure["after"]:
        waits = waits.filter(id__gt=departure["after"])
    batch, has_more = up_to(_BATCH, waits.values_list("id", "run_id", "root_id"))
    for wait_id, run_id, root_id in batch:
        changes.notify(root_id or run_id, Recount(run_id, wait_id))
    if has_more:
        rest = {**departure, "after": batch[-1][0]}
        changes.add(RunMessage, departure=rest, due_at=changes.now + _BETWEEN_BATCHES)


def _affected_by(departure: dict[str, Any]) -> Q:
    if "holder" in departure:
        return Q(kind__in=REQUEST_KINDS, claimed_by=departure["holder"])
    lost = set(departure["principals"])
    if departure["account"]:
        person = directory.person_for(Principal(departure["account"]))
        if person.is_active:  # they have left only some of these, or have been put back
            lost -= person.principals | person.aliases
    return Q(id__in=Approver.objects.asking(lost).values("wait_id"))


def _delegation_changed(instance: Delegation, created: bool = False, **signal: Any) -> None:
    if not (created or signal.get("raw")):
        _recount_claims_of(instance.to_id)


def _recount_claims_of(pk: Any) -> None:
    """A delegate may have claimed requests that do not name them."""
    _leave_message({"holder": persons.account(pk)})


def _leave_message(departure: dict[str, Any]) -> None:
    changes = UnitOfWork()
    changes.add(RunMessage, departure={**departure, "after": None}, due_at=changes.now)
    changes.write(wake=True)


def _saved(instance: Any, created: bool, raw: bool, **signal: Any) -> None:
    if not (created or raw or getattr(instance, "is_active", True)):
        _leaving(instance, **signal)


def _membership_changing(instance: Any, action: str, **signal: Any) -> None:
    if action == "pre_clear" or (action == "pre_remove" and signal["pk_set"]):
        _leaving(instance, **signal)


def _leaving(instance: Any, using: str, **signal: Any) -> None:
    """``instance`` is a user, a group or a permission, which is about to name fewer people."""
    if using != DEFAULT_DB_ALIAS:
        return
    account = None
    if isinstance(instance, get_user_model()):
        person = persons.load(instance)
        account, principals = person.key, {*person.principals, *person.aliases}
        if Delegation.objects.filter(to=instance.pk).exists():
            _recount_claims_of(instance.pk)
    elif isinstance(instance, apps.get_model("auth.Group")):
        principals = persons.principals_of(persons.permissions(group=instance.pk))
        principals.add(Principal.of(Kind.GROUP, instance.pk))
    elif isinstance(instance, apps.get_model("auth.Permission")):
        principals = persons.principals_of(persons.permissions(pk=instance.pk))
    else:
        return  # a parent of the user model, whose rows need not be users
    if Approver.objects.asking(principals).exists():
        _leave_message({"account": account, "principals": sorted(principals)})
