from django.urls import include, path

app_name = "workflows"

urlpatterns = [
    path("", include("workflows.pages.urls")),
]
