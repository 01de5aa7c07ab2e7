from django.contrib import admin
from django.urls import include, path
from rest_framework.decorators import api_view
from rest_framework.response import Response

import workflows


@api_view(["POST"])
def submit(request):
    """The host's own view, which starts a run in the request's transaction."""
    run = workflows.start("flow", user=request.user)
    if "crash" in request.data:
        raise SystemError("after the start")
    return Response(str(run.id))


urlpatterns = [
    path("back-office/", admin.site.urls),
    path("internal/flows/", include("workflows.urls")),
    path("submit/", submit),
]
