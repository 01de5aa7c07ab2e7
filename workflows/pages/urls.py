from django.urls import path

from workflows.pages import views

urlpatterns = [
    path("decide/<uuid:wait_id>/", views.decide, name="decide"),
    path("decide/link/<str:token>/", views.decide_by_link, name="decide_by_link"),
    path("decide/run/<uuid:run_id>/", views.follow, name="run"),
]
