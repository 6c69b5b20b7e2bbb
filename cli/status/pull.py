"""What an agent makes of one pull request: its own `find` and `run`, stopped before they act."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from agents import DEFAULT_TICK
from cli.status.concerns import Concern
from cli.status.entries import QueueEntry, Verdict, held_in_memory, why_it_cannot_post
from cli.tick import optional_agents, tick_agents
from lib.base.clock import now, stamp
from lib.base.errors import NeedsPerson, Off, Wait
from lib.base.text import count
from lib.effects.kinds import CheckRun, Effect
from lib.effects.preview import text_of
from lib.effects.reasons import reason_for
from lib.github.errors import Missing, MissingPermission, Moved
from lib.github.records import Pull
from lib.memory.given_up import GivenUp
from lib.memory.runs import LastTurn
from lib.memory.subjects import SubjectRecord, SubjectState
from lib.pulls.live import work_on
from lib.repo.repo import Repo
from lib.task.agent import Search, Work
from lib.task.rehearsal import WouldAsk, rehearse, without_calls


def named_pull(number: int, repo: Repo) -> Pull:
    try:
        return repo.threads.pull(number)
    except (Missing, Moved):
        pass
    try:
        repo.threads.issue(number)
    except (Missing, Moved, MissingPermission):
        raise NeedsPerson(f"{repo.name} has no pull request #{number}. Check the number.") from None
    raise NeedsPerson(f"#{number} is an issue, not a pull request. Use --issue {number}.")


@dataclass(frozen=True)
class PullStatus:
    """One agent and one pull request."""

    concern: Concern
    pull: Pull
    repo: Repo
    search: Search
    given_up: Sequence[GivenUp]
    """What this agent has given up on this pull request."""
    last_turn: LastTurn | None

    def entries(self) -> list[QueueEntry]:
        """One entry, unless several pieces of work are unfinished, such as two mentions."""
        try:
            entries = self._entries()
        except (Off, MissingPermission) as reason:
            return [self._entry(work_on(self.pull).subject, ("off", str(reason)))]
        if why := self._why_not_in_the_tick():
            alone = f"If `agent {self.concern.agent.name}` is scheduled by itself"
            return [replace(e, status="off", why=f"{why}. {alone}: {e.why}") for e in entries]
        return entries

    def _entries(self) -> list[QueueEntry]:
        concern, pull, repo = self.concern, self.pull, self.repo
        found = concern.agent.find_work(repo, self.search)
        if why := why_it_cannot_post(concern.agent, repo):
            raise Off(why)
        works = [work for work in found if concern.is_about(work, pull)]
        entries = [self._entry(work.subject, self._verdict(work), work.whose) for work in works]
        listed = {work.subject for work in works}
        entries += (
            self._entry(each.subject, _gave_up(each))
            for each in self.given_up
            if each.subject not in listed
        )
        if entries:
            unfinished = [entry for entry in entries if entry.status != "idle"]
            latest = {entry.agent: entry for entry in entries}
            busy = {entry.agent for entry in unfinished}
            return unfinished + [entry for name, entry in latest.items() if name not in busy]
        why = concern.why_unlisted(pull, repo, self.search) or "GitHub does not list it yet"
        return [self._entry(work_on(pull).subject, ("idle", why))]

    def _why_not_in_the_tick(self) -> str:
        agent, settings, config = self.concern.agent, self.repo.settings, self.repo.config
        is_added = agent in optional_agents(settings) and agent.name in (config.agents or ())
        if agent in tick_agents(settings) or is_added:
            return ""
        if settings.tick_agents or agent.name in DEFAULT_TICK:
            return "TICK_AGENTS leaves it out"
        return "a tick runs it only if `agents` in config.yml, or TICK_AGENTS, names it"

    def _verdict(self, work: Work[Any]) -> Verdict:
        known = self.search.memory.recall([work.subject]).get(work.subject)
        if known and known.version_of_work != work.version:
            known = SubjectRecord(work.subject, work.version, waiting=known.waiting)
        if held := held_in_memory(known, work):
            return held
        status, why = self._rehearsed(work)
        if status == "idle":
            return status, why
        if known and known.state is SubjectState.DONE:
            gave_up = (_gave_up(each) for each in self.given_up if each.subject == work.subject)
            return next(gave_up, ("idle", "it has dealt with this, and nothing has changed since"))
        if known and known.failures:
            tries = f"it has failed {count(known.failures, 'time')} ({known.error})"
            return "failed", f"{tries}; {why}"
        for item in self.last_turn.unfinished if self.last_turn else ():
            if (item["subject"], item["status"]) == (work.subject, "failed"):
                return "failed", f"its last try failed ({item['note']}); {why}"
        if known and (waiting := known.waiting):
            if waiting.until and waiting.until > now():
                status, why = "waiting", waiting.why
            earlier = "" if waiting.why == why else f" (at its last try: {waiting.why})"
            why += f"; it has waited since {stamp(waiting.since)}{earlier}"
        return status, why

    def _rehearsed(self, work: Work[Any]) -> Verdict:
        agent, repo, search = self.concern.agent, self.repo, self.search
        context = without_calls(agent.name, repo, search.memory, search.log, repo.settings.model)
        try:
            effects = rehearse(agent, work, repo, context)
        except WouldAsk:
            return "next", "its next run asks the model"
        except Wait as reason:
            return "waiting", str(reason)
        why = reason_for(effects)
        # A check run has no marker, so an agent asks for it again whether or not it is there.
        if not effects or (why and all(isinstance(effect, CheckRun) for effect in effects)):
            return "idle", why or "it has nothing to say"
        return "next", "; ".join(filter(None, [why, f"its next run will {_in_words(effects)}"]))

    def _entry(self, subject: str, verdict: Verdict, whose: str = "") -> QueueEntry:
        pull, name = self.pull, whose or self.concern.agent.name
        return QueueEntry(name, subject, *verdict, pull.title, pull.url)


def _gave_up(work: GivenUp) -> Verdict:
    return "blocked", f"given up at {stamp(work.time)}: {work.why}"


def _in_words(effects: Sequence[Effect]) -> str:
    lines = (text_of(effect).removeprefix("--- ").partition("\n")[0] for effect in effects)
    return ", and ".join(dict.fromkeys(lines))
