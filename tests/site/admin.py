from django.contrib import admin

from tests.site.models import Claim, Contract
from workflows.admin import WorkflowAdminMixin, register

office = admin.AdminSite(name="office")
register(office)


@admin.register(Claim)
@admin.register(Claim, site=office)
class ClaimAdmin(WorkflowAdminMixin, admin.ModelAdmin):
    workflow = "claim"


@admin.register(Contract)
class ContractAdmin(WorkflowAdminMixin, admin.ModelAdmin):
    workflow = "contract"
