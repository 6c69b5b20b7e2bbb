"""Times, always in UTC."""

from datetime import UTC, datetime, timedelta

BEGINNING = datetime(2000, 1, 1, tzinfo=UTC)
"""A time that is earlier than anything on GitHub."""
CLOCK_SLACK = timedelta(minutes=5)
"""How far our clock and GitHub's may differ."""


def now() -> datetime:
    return datetime.now(UTC)


def today() -> str:
    return now().date().isoformat()


def parse_time(text: str) -> datetime:
    """Read an ISO 8601 time. A time with no zone is taken to be in UTC."""
    time = datetime.fromisoformat(text)
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def stamp(time: datetime) -> str:
    """Write a time as GitHub does. Sorting such texts puts them in the order of time."""
    return time.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
