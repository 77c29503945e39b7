from pathlib import Path

from retention.config.environment import bad_setting, env
from retention.config.settings.sign_in import SIGN_IN_APPS, SIGN_IN_MIDDLEWARE

RETENTION_ENVIRONMENT = env.str("RETENTION_ENVIRONMENT", "")

_package = Path(__file__).resolve().parents[2]
# A wheel carries the templates inside the package; a checkout has them beside it.
_templates = _package / "templates" if (_package / "templates").is_dir() else _package.parent / "templates"

DEBUG = False
ROOT_URLCONF = "retention.config.urls"
WSGI_APPLICATION = "retention.config.wsgi.application"
APPROVALS_HOST = "retention.requests.host.ConsoleHost"

INSTALLED_APPS = [
    # Ours come first, so that our commands and templates replace those of the same name.
    "retention.config",
    "retention.web",
    "retention.dashboard",
    "retention.erasures",
    "retention.receipts",
    "retention.purges",
    "retention.restores",
    "retention.jobs",
    "retention.causes",
    "retention.searches",
    "retention.runs",
    "retention.exports",
    "retention.policy_sets",
    "retention.policies",
    "retention.holds",
    "retention.requests",
    "retention.safeguards",
    "retention.accounts",
    "retention.notifications",
    "retention.installation",
    "retention.clocks",
    "retention.audit",
    "retention.store",
    "retention.alerts",
    "retention.keys",
    "retention.worker",
    "approvals",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django.forms",
    "django_q",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
    *SIGN_IN_APPS,
]

MIDDLEWARE = [
    "retention.config.middleware.trusted_proxy",
    "retention.config.middleware.request_log",
    "retention.dashboard.monitoring.answer_probes_first",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "retention.web.preferences.ViewerTimeZoneMiddleware",
    "retention.web.middleware.StorableTextMiddleware",
    "retention.web.access.AccessMiddleware",
    *SIGN_IN_MIDDLEWARE,
    "retention.web.middleware.share_threads",
    "retention.web.error_pages.ErrorPageMiddleware",
]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_templates],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.template.context_processors.i18n",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "retention.web.preferences.console",
            ],
        },
    },
]
FORM_RENDERER = "retention.web.forms.Renderer"
CSRF_FAILURE_VIEW = "retention.web.error_pages.csrf_failure"

STATIC_URL = "/static/"
# Files are served from the installed packages, so there is no collectstatic step to forget.
WHITENOISE_USE_FINDERS = True

USE_TZ = True
TIME_ZONE = "UTC"
LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("ru", "Русский")]
LOCALE_PATHS = [_package / "locale"]
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["retention.accounts.authentication.BearerTokenAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["retention.web.api.access.HasRequiredRole"],
    "DEFAULT_PARSER_CLASSES": ["retention.web.api.parsing.ObjectParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PAGINATION_CLASS": "retention.web.paging.NewestFirst",
    "DEFAULT_SCHEMA_CLASS": "retention.web.api.schema.ConsoleSchema",
    "EXCEPTION_HANDLER": "retention.web.api.errors.answer_error",
    "NON_FIELD_ERRORS_KEY": "body",
    "URL_FORMAT_OVERRIDE": None,
    "PAGE_SIZE": 100,
}

SPECTACULAR_SETTINGS = {
    "TITLE": "Retention Console",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "COMPONENT_SPLIT_REQUEST": True,
    "SERVE_INCLUDE_SCHEMA": False,
}


if len(RETENTION_ENVIRONMENT) > 40 or not RETENTION_ENVIRONMENT.isprintable():
    raise bad_setting("RETENTION_ENVIRONMENT", "write a name of up to 40 characters, such as Production.")
