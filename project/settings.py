"""The demo site. It serves loopback only, and is no model for production settings."""

from pathlib import Path

import dj_database_url

ROOT = Path(__file__).resolve().parent.parent

SECRET_KEY = "the demo's key is no secret"
INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "rest_framework",
    "django_q",
    "workflows",
]
DATABASES = {"default": dj_database_url.config(default=f"sqlite:///{ROOT}/.demo/db.sqlite3")}
Q_CLUSTER = {"orm": "default", "timeout": 60, "retry": 120}
