class NotDelivered(Exception):
    """The message is safe to store and show: it never quotes a URL, a password or a server's own words."""

    def __init__(self, problem: str, *, final: bool = False, outage: bool = False) -> None:
        super().__init__(problem)
        self.final = final  # trying again cannot help
        self.outage = outage  # the next message would fare no better
