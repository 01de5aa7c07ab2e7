from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from project.office.models import Claim, Contract, Supplier
from workflows.admin import WorkflowAdminMixin


class SubmissionAdmin(WorkflowAdminMixin):
    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return not (obj and obj.is_settled) and super().has_change_permission(request, obj)


@admin.register(Claim)
class ClaimAdmin(SubmissionAdmin):
    list_display = ("purpose", "owner", "amount", "status")


@admin.register(Contract)
class ContractAdmin(SubmissionAdmin):
    list_display = ("counterparty", "owner", "value", "status")


@admin.register(Supplier)
class SupplierAdmin(SubmissionAdmin):
    list_display = ("name", "owner", "number", "status")
