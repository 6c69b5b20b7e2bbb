"""Run one agent once: see that it is due, gather what it reads, ask, and say where that goes."""

from agents.custom import posts
from agents.custom.changes import propose
from agents.custom.occasion import Occasion
from agents.custom.prompt import NoPrompt, prompt_of
from agents.custom.reads import Reads
from agents.custom.starts import committed_at
from lib.config.globs import lenient_matcher
from lib.config.repository import CustomAgent
from lib.effects.kinds import Effect
from lib.effects.reasons import because
from lib.github.records import Pull
from lib.repo.repo import Repo
from lib.task.agent import Work
from lib.task.asking import ask
from lib.task.task import Task


def run(work: Work[Occasion], repo: Repo, task: Task) -> list[Effect]:
    return take_up(work.item, repo, task)


def take_up(occasion: Occasion, repo: Repo, task: Task) -> list[Effect]:
    task.take_name(occasion.name, occasion.subject)
    try:
        return _take_up(occasion, repo, task)
    except NoPrompt as fault:
        if not occasion.asked:
            raise
        return [posts.reply(occasion, task, "no prompt", why=str(fault))]


def touches_its_paths(agent: CustomAgent, pull: Pull, repo: Repo) -> bool:
    fork, head = repo.remote.pull(pull)
    matches = lenient_matcher(agent.when.pull_request or ["**"])
    return any(map(matches, head.changed_since(fork or head)))


def _take_up(occasion: Occasion, repo: Repo, task: Task) -> list[Effect]:
    agent, thread, asked = occasion.agent, occasion.thread, occasion.asked
    if asked and asked.updated_at < committed_at(occasion.name, repo):
        return [posts.reply(occasion, task, "too early")]
    may_open = repo.info.has_issues and repo.may("issues", "write")
    if asked and agent.output == "issue" and not may_open:
        return [posts.reply(occasion, task, "no issues")]
    is_strangers = bool(thread and occasion.is_anyones and not repo.trusts(thread.author))
    if agent.edits and is_strangers:
        return because("its author is not trusted, and this agent changes code")
    pull = thread if isinstance(thread, Pull) else None
    if thread and not isinstance(thread, Pull) and thread.is_pull:
        pull = repo.threads.pull(thread.number)
    place = posts.place_for(occasion, pull, repo, task)
    if (done := place.if_done()) is not None:
        return because("it has dealt with this already", done)
    if pull and occasion.start:
        is_older = pull.created_at < occasion.start and not place.has_spoken
        if is_older and repo.remote.pull(pull)[1].time() < occasion.start.timestamp():
            return because("it was last pushed to before the agent began")
        if not touches_its_paths(agent, pull, repo):
            return because("it touches none of the agent's paths", place.silence("untouched"))
    prompt, reads = prompt_of(agent, repo, occasion.folder), Reads(occasion, pull, repo, task)
    if agent.edits:
        return propose(occasion, prompt, reads, repo, task)
    place.admit(is_strangers)
    posts.show_seen(occasion, task)
    inputs, instructions = reads.gather(), task.secrets.scrub(prompt)
    consulted = ask(task, "evidence", task.dossier.check, instructions=instructions, inputs=inputs)
    if not (accepted := consulted.accepted) or not accepted.answer:
        task.log.warn(f"{occasion.subject}: {occasion.name} has no answer: {consulted.failure}")
        return place.silence("rejected", why=consulted.failure)
    if not (answer := accepted.answer["answer"].strip()):
        task.log.info(f"{occasion.subject}: {occasion.name} has nothing to say")
        return place.silence("nothing")
    evidence = list(dict.fromkeys(accepted.verified))
    return place.tell(posts.report(occasion, pull, task, answer=answer, evidence=evidence))
