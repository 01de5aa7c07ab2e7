from django.urls import include, path

from workflows.api.events import Hook

app_name = "workflows"

urlpatterns = [
    path("api/", include("workflows.api.urls")),
    path("hooks/<source>/", Hook.as_view(), name="hook"),
    path("", include("workflows.pages.urls")),
]
