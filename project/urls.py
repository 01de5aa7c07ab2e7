from django.contrib import admin
from django.urls import include, path

from project.demo import views as demo
from project.office import views as office
from project.office.forms import ClaimForm, ContractForm, SupplierForm

admin.site.site_header = admin.site.site_title = "Approvals demo"

urlpatterns = [
    path("", demo.home, name="home"),
    path("login/", demo.log_in, name="login"),
    path("mail/", demo.mailbox, name="mail"),
    path("mail/<int:pk>/", demo.mailbox, name="mail"),
    path("admin/", admin.site.urls),
    path("workflows/", include("workflows.urls")),
]
for name, form in {"claim": ClaimForm, "contract": ContractForm, "supplier": SupplierForm}.items():
    urlpatterns += [
        path(f"{name}s/new/", office.submit, {"form_class": form}, name=f"new_{name}"),
        path(f"{name}s/<int:pk>/", office.detail, {"form_class": form}, name=name),
        path(f"{name}s/<int:pk>/edit/", office.edit, {"form_class": form}, name=f"edit_{name}"),
    ]
