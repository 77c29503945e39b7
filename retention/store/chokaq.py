FAILURE_REASONS = {
    0: "MaxRetriesExceeded",
    1: "Cancelled",
    2: "Zombie",
    3: "CircuitBreakerOpen",
    4: "Rejected",
    5: "Throttled",
    6: "FatalError",
    7: "Timeout",
    8: "Transient",
    9: "HeartbeatFailure",
    10: "RetryLifetimeExpired",
}


def reason_name(number: int) -> str:
    """The queue adds reasons over time, so an unknown number still gets a name."""
    return FAILURE_REASONS.get(number, f"#{number}")
