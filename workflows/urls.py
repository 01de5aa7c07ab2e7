from django.urls import URLPattern, URLResolver

app_name = "workflows"

urlpatterns: list[URLPattern | URLResolver] = []
