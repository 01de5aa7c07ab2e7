import os
from pathlib import Path

import dj_database_url
import django

FOLDER = Path(os.environ["UPGRADE_FOLDER"])
# Handlers read this to fail, or to answer differently, on one side of the upgrade.
UPGRADED = os.environ["UPGRADE_CODE"] == "checkout"

SECRET_KEY = "only for tests"
ALLOWED_HOSTS = ["testserver"]
ROOT_URLCONF = "tests.upgrade.host.urls"
STATIC_URL = "static/"
MEDIA_ROOT = FOLDER / "media"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
DATABASES = {"default": dj_database_url.config()}

INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "rest_framework",
    "django_q",
    "workflows",
    "tests.upgrade.host",
]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
Q_CLUSTER = {"orm": "default", "timeout": 60, "retry": 120}
WORKFLOWS = {"SITE_URL": "http://testserver", "SUBJECTS": ["host.Order"]}

_MAIL_BACKEND = "tests.upgrade.host.mail.Backend"
if django.VERSION >= (6, 1):
    MAILERS = {"default": {"BACKEND": _MAIL_BACKEND}}
else:
    EMAIL_BACKEND = _MAIL_BACKEND
