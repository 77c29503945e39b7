SIGN_IN_APPS = ["allauth", "allauth.account", "allauth.mfa", "knox"]
SIGN_IN_MIDDLEWARE = ["allauth.account.middleware.AccountMiddleware"]

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["allauth.account.auth_backends.AuthenticationBackend"]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "/"
REST_KNOX = {"AUTH_HEADER_PREFIX": "Bearer"}
