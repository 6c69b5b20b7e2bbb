"""Time as the sandbox tells it: the real time, plus whatever a test has skipped."""

import time
from datetime import UTC, datetime, timedelta


class Clock:
    def __init__(self) -> None:
        self.offset = timedelta()

    def now(self) -> datetime:
        """Whole seconds, as on GitHub, so two events can share a timestamp."""
        return datetime.fromtimestamp(int(self.seconds()), UTC)

    def seconds(self) -> float:
        """The same time in seconds since 1970, with their fractions."""
        return time.time() + self.offset.total_seconds()

    def is_recent(self, moment: datetime, seconds: float) -> bool:
        """Whether less than that has passed. In whole seconds, so it can end up to one early."""
        return seconds > 0 and (self.now() - moment).total_seconds() < seconds


def stamp(moment: datetime | None) -> str | None:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ") if moment else None


def parse_time(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
