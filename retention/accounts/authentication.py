from knox.auth import TokenAuthentication


class BearerTokenAuthentication(TokenAuthentication):
    pass
