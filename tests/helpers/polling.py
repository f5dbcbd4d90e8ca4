import time


def wait_until(condition, timeout_seconds=120):
    """Return the first truthy value of `condition()`."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{condition} was still false after {timeout_seconds} s"
        time.sleep(0.02)
    return value
