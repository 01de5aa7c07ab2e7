from django.urls import path
from django.views import View

urlpatterns = [
    path("decide/<uuid:wait_id>/", View.as_view(), name="decide"),
    path("decide/link/<str:token>/", View.as_view(), name="decide_by_link"),
    path("decide/run/<uuid:run_id>/", View.as_view(), name="run"),
]
