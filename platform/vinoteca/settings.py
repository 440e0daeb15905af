"""Django's settings. What an operator may change comes from variables."""

import warnings
from importlib.resources import files
from pathlib import Path

import environ
import msgspec
from django.core.exceptions import ImproperlyConfigured

from registry.contract import limits
from registry.contract.sizes import parse_size
from registry.contract.specs import CACHE_FOLDER
from registry.ovms.scan import Origin
from vinoteca import __version__, backends, data_dir, logs
from vinoteca.web import public_url
from vinoteca.web.admin_theme import UNFOLD as UNFOLD

env = environ.Env()
env.prefix = "VINOTECA_"


def _size(name: str) -> int:
    try:
        return parse_size(text) if (text := env.str(name, "")) else 0
    except ValueError as error:
        raise ImproperlyConfigured(f"VINOTECA_{name}: {error}") from None


DATA_DIR = data_dir.locate()
MAX_REQUEST_BYTES = limits.REQUEST_BYTES.value
MAX_UPLOAD_BYTES = limits.UPLOAD_BYTES.value
MAX_CACHE_BYTES = limits.CACHE_BYTES.value
MEMORY_BUDGET = _size("MEMORY_BUDGET")
STRICT_READINESS = env.bool("STRICT_READINESS", False)
ALLOW_ANONYMOUS = env.bool("ALLOW_ANONYMOUS", False)
PUBLIC_ORIGIN, PUBLIC_PATH = public_url.parse(env.str("PUBLIC_URL", ""))
PUBLIC_URL = PUBLIC_ORIGIN + PUBLIC_PATH
# A proxy that adds no forwarding header looks like a local client.
REQUIRE_KEY = env.bool("REQUIRE_KEY", False) or bool(PUBLIC_URL and not ALLOW_ANONYMOUS)
TLS_CERTIFICATE = env.str("TLS_CERTIFICATE", "")
TLS_KEY = env.str("TLS_KEY", "") or TLS_CERTIFICATE
DRAIN_SECONDS = env.float("DRAIN_SECONDS", 0)
GRACE_SECONDS = env.float("GRACE_SECONDS", limits.GRACE_SECONDS)
FILE_KEY_DIGEST = env.str("FILE_KEY_DIGEST", "")  # Of the --api_key_file key. `serve` sets it.
ORIGIN = msgspec.json.decode(env.bytes("ORIGIN", b"{}"), type=Origin)  # `serve` sets it.
CACHE_DIR = (_cache := env.str("CACHE_DIR", "")) and Path(_cache, CACHE_FOLDER)
COMPILE_CACHE = env.bool("COMPILE_CACHE", True)  # `serve` turns it off in /dev/shm.
CPU_EXTENSION = env.str("CPU_EXTENSION", "")
SEQUENCE_CLEANER_POLL_WAIT_MINUTES = env.float("SEQUENCE_CLEANER_POLL_WAIT_MINUTES", 5)
CORS = {
    name: [word.strip() for word in env.list(f"ALLOWED_{name.upper()}", default=default)]
    for name, default in {"origins": [], "methods": ["*"], "headers": ["*"]}.items()
}
ALLOW_CREDENTIALS = env.bool("ALLOW_CREDENTIALS", False)
GRPC_CHANNEL_ARGUMENTS = msgspec.json.decode(env.bytes("GRPC_OPTIONS", b"{}"))  # From `serve`.
KEY_REQUIRED = True  # For the admin's snippets. It is set once the bind address is known.

SECRET_KEY = ""  # Read from the database at start-up. Django signs nothing without it.
DEBUG = False
# Every page needs a login, and no link that leaves the browser is built from the Host header.
ALLOWED_HOSTS = ["*"]
FORCE_SCRIPT_NAME = PUBLIC_PATH or None
CSRF_TRUSTED_ORIGINS = [PUBLIC_ORIGIN] if PUBLIC_ORIGIN else []
CSRF_FAILURE_VIEW = "vinoteca.web.error_pages.csrf_failure"
_https = PUBLIC_URL.startswith("https:")
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _https or bool(TLS_CERTIFICATE)
if _https:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_HSTS_SECONDS = 365 * 86_400
    # HSTS for subdomains, and its preload list: these bind a whole domain, which is not ours.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
    SILENCED_SYSTEM_CHECKS += ["security.W008"]  # `proxying` redirects to https in its place.
# Cookies ignore ports, so the usual names would collide with other Django sites on localhost.
SESSION_COOKIE_NAME = "vinoteca_session"
CSRF_COOKIE_NAME = "vinoteca_csrf"
LOGIN_URL = "admin:login"
LOGIN_REDIRECT_URL = "admin:index"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]

INSTALLED_APPS = [
    "vinoteca",
    "unfold",
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "registry",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    *(["vinoteca.web.proxying.public_address"] if PUBLIC_URL else []),
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "vinoteca.web.error_pages.bare_refusals",
    "vinoteca.web.outages.Outages",
    "vinoteca.web.uploads.temporary_files",
]
ROOT_URLCONF = "vinoteca.urls"
ASGI_APPLICATION = "vinoteca.asgi.application"
TIME_ZONE = "UTC"
FORMAT_MODULE_PATH = "registry.formats"  # Every page writes a time with its seconds and zone.
USE_I18N = False

DATABASES = {"default": backends.database(DATA_DIR)}
STORAGE = backends.storage()

# A wheel carries the templates inside this package; a checkout has them at its root.
_PACKAGE = Path(__file__).resolve().parent
_TEMPLATES = _PACKAGE / "templates"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_TEMPLATES if _TEMPLATES.is_dir() else _PACKAGE.parents[1] / "templates"],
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

STATIC_URL = f"{PUBLIC_PATH}/static/"
# Each kind of model keeps its playground panel in its own folder.
STATICFILES_DIRS = [
    (f"kinds/{folder.parent.name}", folder)
    for folder in Path(str(files("inference"))).glob("kinds/*/static")
]
WHITENOISE_USE_FINDERS = True  # Served from the packages, so there is no collectstatic step.
WHITENOISE_ALLOW_ALL_ORIGINS = False
# Django reads such a response into memory, which suits the admin's small files.
warnings.filterwarnings("ignore", "StreamingHttpResponse must consume synchronous iterators")

# Uploads go to the store's own disk: /tmp may be memory, and a rename cannot cross disks.
FILE_UPLOAD_TEMP_DIR = DATA_DIR / "tmp"
FILE_UPLOAD_HANDLERS = ["django.core.files.uploadhandler.TemporaryFileUploadHandler"]
DATA_UPLOAD_MAX_NUMBER_FILES = DATA_UPLOAD_MAX_NUMBER_FIELDS = limits.UPLOAD_FILES.value + 100

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "registry.api.access.KeyAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["registry.api.access.ScopeOrPermission"],
    "DEFAULT_FILTER_BACKENDS": ["registry.api.access.KeysModels"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PAGINATION_CLASS": "registry.api.pagination.Pagination",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "registry.api.errors.handle_exception",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Vinoteca management API",
    "VERSION": __version__,
    "COMPONENT_SPLIT_REQUEST": True,
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_PERMISSIONS": ["registry.api.access.KeyOrLogin"],
    "SERVERS": [{"url": PUBLIC_PATH}] if PUBLIC_PATH else [],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": f"{STATIC_URL}registry/icon.svg",
    "ENUM_NAME_OVERRIDES": {
        "VersionState": "registry.models.Version.State",
        "JobState": "registry.models.Job.State",
        "RolloutState": "registry.models.Rollout.State",
    },
}

CELERY_BROKER_URL, CELERY_BROKER_TRANSPORT, CELERY_BROKER_TRANSPORT_OPTIONS = backends.broker(
    DATA_DIR
)
CELERY_BROKER_CONNECTION_MAX_RETRIES = None  # A worker waits out any outage.
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_WORKER_PREFETCH_MULTIPLIER = 1  # Do not hoard messages that other workers could take.
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = True  # Our tasks return at once.
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
# This warning is about pickle, which we do not accept, and advises a --uid flag that we lack.
warnings.filterwarnings("ignore", "You're running the worker with superuser privileges")

LOG_LEVEL = env.str("LOG_LEVEL", "INFO").upper().replace("TRACE", "DEBUG")
_json = env.str("LOG_FORMAT", "").lower() == "json"
_HANDLERS = {"stderr": {"class": "logging.StreamHandler", "formatter": "ours"}}
if _log_path := env.str("LOG_PATH", ""):
    # It follows a rotation, and several processes may append to one file.
    _HANDLERS["file"] = {
        "class": "logging.handlers.WatchedFileHandler",
        "formatter": "ours",
        "filename": _log_path,
        "encoding": "utf-8",  # OpenVINO's cache may leave the process in the C locale.
    }
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"ours": {"()": logs.Json if _json else logs.Text}},
    "handlers": _HANDLERS,
    "root": {"handlers": [*_HANDLERS], "level": "ERROR" if LOG_LEVEL == "ERROR" else "WARNING"},
    "loggers": {
        **{name: {"level": LOG_LEVEL} for name in ("vinoteca", "inference", "registry")},
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},  # A 4xx reply is the client's problem.
        "kombu.connection": {"level": "ERROR"},  # It warns that a folder has no hostname.
    },
}
