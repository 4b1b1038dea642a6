"""The time stamps of journals and results."""

from datetime import datetime


def now() -> str:
    """ISO 8601, with the local offset."""
    return datetime.now().astimezone().isoformat(timespec="seconds")
