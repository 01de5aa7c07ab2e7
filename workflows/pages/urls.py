from django.urls import path

from workflows.pages import views

urlpatterns = [
    path("decide/<uuid:wait_id>/", views.decide, name="decide"),
    path("decide/link/<str:token>/", views.decide_by_link, name="decide_by_link"),
    path("decide/run/<uuid:run_id>/", views.follow, name="run"),
    path("decide/file/<uuid:file_id>/", views.file, name="file"),
    path(
        "decide/run/<uuid:run_id>/subject/<int:values_number>/<str:field>/",
        views.subject_file,
        name="subject_file",
    ),
    path("decide/link/<str:token>/file/<uuid:file_id>/", views.file_by_link, name="file_by_link"),
    path(
        "decide/link/<str:token>/subject/<str:field>/",
        views.file_by_link,
        name="subject_file_by_link",
    ),
]
