"""Tell of a cap or a rejected credential once. No post records these, so memory has to."""

import hashlib
from collections.abc import Sequence

from lib.harness.outcome import Outcome
from lib.log import Log
from lib.memory.connect import Link
from lib.memory.runs import Runs
from lib.publishing.notices import notify
from lib.settings import Settings, repo_names


def sound_alarms(outcomes: Sequence[Outcome], settings: Settings, link: Link, log: Log) -> None:
    """An alarm has ended when the same command sees all its work without meeting it."""
    named, runs = sorted(repo_names(settings.repos)), Runs(link)
    whose = " ".join([*sorted({o.agent for o in outcomes}), *named, str(settings.shard)])
    scope = hashlib.sha256(whose.encode()).hexdigest()[:16]
    told = runs.alarms(scope)
    if not link.lasts:  # asked after the read, which may be what found the database gone
        return
    met = {text: o.repo for o in reversed(outcomes) for text in o.alarms}
    new = {t for t in sorted(met.keys() - told) if notify(f"{met[t]}: {t}", settings, log)}
    saw_all = not any(outcome.was_cut_short for outcome in outcomes)
    if (standing := new | (told.intersection(met) if saw_all else told)) != told:
        runs.set_alarms(scope, standing)
