"""A plain host project, with the SQLite options of startproject unless ``DATABASE_URL`` is set."""

import os
import tempfile
from pathlib import Path

import dj_database_url
import django

SECRET_KEY = os.environ.get("TEST_SECRET_KEY", "only for tests")
ALLOWED_HOSTS = ["*"]
ROOT_URLCONF = "tests.site.urls"
STATIC_URL = "static/"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
TIME_ZONE = "UTC"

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
    "tests.site",
]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "tests.site.middleware.strict_policy",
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
WORKFLOWS = {"SITE_URL": "http://testserver", "LEASE": "3s", "SHUTDOWN_GRACE": "3s"}

# Each test process has a database of its own, on disk so that real workers can share it.
_database = dj_database_url.parse(os.environ.get("DATABASE_URL") or "sqlite://:memory:")
_name = f"workflows_test_{os.getpid()}"
if "sqlite" in _database["ENGINE"]:
    _name = str(Path(tempfile.gettempdir(), f"{_name}.sqlite3"))
_database["TEST"] = {"NAME": _name}
_database["NAME"] = os.environ.get("TEST_DATABASE_NAME", _database["NAME"])
DATABASES = {"default": _database}

# For real workers, which the test runner's own mail settings do not reach.
if django.VERSION >= (6, 1):
    MAILERS = {"default": {"BACKEND": "django.core.mail.backends.locmem.EmailBackend"}}
else:
    EMAIL_BACKEND = "django.core.mail.backends.locmem.EmailBackend"
