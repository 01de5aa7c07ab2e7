"""The admin's pages. They are on the default site; ``register`` puts them on another."""

from django.contrib import admin
from django.db.models import Model

from workflows.admin import approvals
from workflows.admin.approvals import ApprovalAdmin
from workflows.admin.definitions import DefinitionAdmin
from workflows.admin.delegations import DelegationAdmin
from workflows.admin.mixin import WorkflowAdminMixin
from workflows.admin.reports import ReportAdmin
from workflows.admin.runs import RunAdmin
from workflows.admin.waits import WaitAdmin
from workflows.models import Approval, Definition, Delegation, Report, Run, Wait

__all__ = ["WorkflowAdminMixin", "register"]

_PAGES: dict[type[Model], type[admin.ModelAdmin]] = {  # type: ignore[type-arg]
    Approval: ApprovalAdmin,
    Delegation: DelegationAdmin,
    Run: RunAdmin,
    Wait: WaitAdmin,
    Definition: DefinitionAdmin,
    Report: ReportAdmin,
}


def register(site: admin.AdminSite) -> None:
    """Add every page to this site. Calling it again changes nothing."""
    if not site.is_registered(Approval):
        approvals.add_count_to_home(site)
    for model, page in _PAGES.items():
        if not site.is_registered(model):
            site.register(model, page)


register(admin.site)
