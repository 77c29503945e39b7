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
