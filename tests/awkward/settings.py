from tests import settings as plain
from tests.settings import *  # noqa: F403

INSTALLED_APPS = [*plain.INSTALLED_APPS, "rest_framework.authtoken", "tests.awkward"]
MIDDLEWARE = [*plain.MIDDLEWARE, "django.contrib.auth.middleware.LoginRequiredMiddleware"]
DATABASES = {"default": {**plain.DATABASES["default"], "ATOMIC_REQUESTS": True}}
ROOT_URLCONF = "tests.awkward.urls"
AUTH_USER_MODEL = "awkward.Member"
LOGIN_URL = "/back-office/login/"
USE_TZ = False
TIME_ZONE = "Asia/Kathmandu"
WORKFLOWS = {**plain.WORKFLOWS, "SOURCES": {"bank": {"secret": "whsec_" + "a" * 32}}}

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["rest_framework.authentication.TokenAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.AllowAny"],
    "DEFAULT_PAGINATION_CLASS": "rest_framework.pagination.LimitOffsetPagination",
    "PAGE_SIZE": 1,
    "DEFAULT_RENDERER_CLASSES": ["tests.awkward.renderers.Envelope"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.FormParser"],
    "DEFAULT_FILTER_BACKENDS": ["rest_framework.filters.OrderingFilter"],
    "DEFAULT_VERSIONING_CLASS": "rest_framework.versioning.AcceptHeaderVersioning",
    "ALLOWED_VERSIONS": ["7"],
    "EXCEPTION_HANDLER": "tests.awkward.renderers.always_200",
    "UNAUTHENTICATED_USER": None,
    "DATETIME_FORMAT": "%d/%m/%Y",
    "COERCE_DECIMAL_TO_STRING": False,
    "NON_FIELD_ERRORS_KEY": "__all__",
}
SPECTACULAR_SETTINGS = {"TITLE": "The host's", "CAMELIZE_NAMES": True}
