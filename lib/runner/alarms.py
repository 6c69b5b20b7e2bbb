"""Tell the team's channel, once, about trouble that no post shows: a cap, a rejected credential or
a failed memory."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress

from platformdirs import user_state_path

from lib.base.log import Log
from lib.config.settings import Settings, repo_names
from lib.memory.connect import MemoryConnection, cannot_be_used
from lib.memory.outbox import Outbox
from lib.memory.runs import Runs
from lib.publishing.notices import quoted, raise_alarm, send_waiting
from lib.runner.outcome import Outcome


def sound_alarms(
    outcomes: Sequence[Outcome], settings: Settings, connection: MemoryConnection, log: Log
) -> None:
    if settings.notify_url:
        send_waiting(Outbox(connection), settings)
    _tell_of_caps_and_credentials(outcomes, settings, connection, log)
    _tell_of_memory(outcomes, settings, connection, log)


def _tell_of_caps_and_credentials(
    outcomes: Sequence[Outcome], settings: Settings, connection: MemoryConnection, log: Log
) -> None:
    """Each alarm is sent once. It can be sent again after the same command has got through all its
    work without meeting that trouble."""
    named, runs = sorted(repo_names(settings.repos)), Runs(connection)
    scope = _digest(*sorted({o.agent for o in outcomes}), *named, str(settings.shard))
    told = runs.alarms(scope)
    if not connection.lasts:  # asked after the read, which may be what found the database gone
        return
    met = {text: o.repo for o in reversed(outcomes) for text in o.alarms}
    untold, outbox = sorted(met.keys() - told), Outbox(connection)
    new = {t for t in untold if raise_alarm(f"{met[t]}: {t}", settings, log, outbox)}
    saw_all = not any(outcome.was_cut_short for outcome in outcomes)
    if (standing := new | (told.intersection(met) if saw_all else told)) != told:
        runs.set_alarms(scope, standing)


def _tell_of_memory(
    outcomes: Sequence[Outcome], settings: Settings, connection: MemoryConnection, log: Log
) -> None:
    """Memory cannot record that its own failure has been told, so an empty file does.

    Where no file lasts, every tick would repeat the message. There, only a tick that has paid for
    a model call outside the daily cap sends it.
    """
    named = repo_names(settings.repos)
    name = f"memory-is-off-{_digest(*sorted(named), settings.notify_url)}"
    told = user_state_path("tick-agents") / name
    if not connection.failure:
        with suppress(OSError):
            told.unlink()
        return
    is_due = any(outcome.usage.calls for outcome in outcomes)
    if settings.disk_lasts:
        with suppress(OSError):
            told.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                told.touch(exist_ok=False)
            except FileExistsError:
                return
            is_due = True
    said = cannot_be_used(quoted(log.secrets.scrub(str(connection.failure))))
    said = f"{named[0]}: a person is needed. {said}"
    if is_due and not raise_alarm(said, settings, log, Outbox(connection)):
        with suppress(OSError):
            told.unlink()


def _digest(*words: str) -> str:
    return hashlib.sha256(" ".join(words).encode()).hexdigest()[:16]
