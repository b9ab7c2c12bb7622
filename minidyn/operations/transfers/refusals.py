"""The wording that backups, recovery and jobs share."""

from datetime import UTC, datetime

_LAST_SECOND = 253_402_300_799


def shown_time(seconds: float) -> str:
    """A request may hold any number, but only some are dates."""
    moment = datetime.fromtimestamp(min(max(seconds, 0), _LAST_SECOND), UTC)
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")
