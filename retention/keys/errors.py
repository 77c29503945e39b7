from retention.core.errors import ExpectedFailure


class KeyProblem(ExpectedFailure):
    """A key is missing, unreadable or not the one that the console database pins."""

    code = "key_unavailable"


class BadSignature(ExpectedFailure):
    """A document is not signed, was changed after signing, or was signed by a key that is not trusted."""

    code = "bad_signature"
