"""A cron schedule in UTC, which fires hourly at most."""

import re
from datetime import datetime, timedelta

from cronsim import CronSim

from lib.base.clock import now

_NAMED = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
}


class Schedule:
    def __init__(self, text: str) -> None:
        """Raises ValueError or CronSimError unless the text has the five fields of cron."""
        minute, hour, day, month, weekday = _NAMED.get(text.lower(), text).split()
        weekday = re.sub(r"(?i)(?<!sun)(?<!0)-sun\b", "-7", weekday)  # Mon-Sun ends the week
        rest = f"{hour} {day} {month} {weekday}"
        minutes = CronSim(f"{minute} {rest}", now()).minutes
        self.is_slowed = len(minutes) > 1
        """It names several minutes of an hour, of which only the first counts."""
        self._hourly = f"{min(minutes)} {rest}"

    def last(self, time: datetime) -> datetime:
        """The latest time at which it was due, up to and including `time`."""
        return next(CronSim(self._hourly, time + timedelta(seconds=1), reverse=True))

    def next(self, time: datetime) -> datetime:
        return next(CronSim(self._hourly, time))
