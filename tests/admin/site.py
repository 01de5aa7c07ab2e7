"""A project with a second admin site of its own."""

from django.contrib import admin
from django.urls import path

from workflows.admin import register

back_office = admin.AdminSite("back_office")
register(back_office)

urlpatterns = [path("office/", back_office.urls), path("admin/", admin.site.urls)]
