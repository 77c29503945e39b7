class ExpectedFailure(Exception):
    """Something outside the console went wrong, and the message says what in one line that is safe to show.

    Pages and the API answer 503, and commands print the line.
    """

    code = "unavailable"
