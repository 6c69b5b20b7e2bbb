"""`agent demo`: the real agents against a local stand-in for GitHub, scene by scene."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import click

from agents import model_roles
from cli.runtime import guarded, json_option
from cli.settings import settings_from
from cli.tick import agents_named, run_agents
from lib.base.check_lines import CheckLine
from lib.base.environment import Environment
from lib.base.errors import NeedsPerson
from lib.base.log import Log
from lib.base.text import count
from lib.base.usage import Usage
from lib.config import claude_access
from lib.config.settings import Settings
from lib.isolation.choice import chosen_runner
from lib.model.choice import Models
from lib.model.interface import Model, Question, Reply
from lib.task.agent import Options
from sandbox import Repo, Sandbox, recorded, shop

_FOR_LIVE = (
    *(role.variable for role in model_roles()),
    *("CLAUDE_BIN", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"),
    *("HTTPS_PROXY", "https_proxy"),
    *(f"LLM_{name}" for name in ("BASE_URL", "API", "MODEL", "API_KEY", "CONTEXT", "MAX_TOKENS")),
)
_THE_END = (
    "That was the demo, and its temp folder is now removed. To try the agents on a repository of "
    'yours, see "From nothing to running" in README.md.'
)


class Recorded:
    def __init__(
        self, answers: dict[str, list[dict[str, Any]]], edits: list[dict[str, str]]
    ) -> None:
        self._edits = iter(edits)
        self._answers = {agent: iter(each) for agent, each in answers.items()}

    def check(self, name: str) -> None:
        """It needs nothing."""

    def inspect(self) -> Iterator[CheckLine]:
        return iter(())

    def room(self, question: Question) -> int:
        return 250_000

    def ask(self, question: Question) -> Reply:
        for path, text in next(self._edits).items() if question.edits else ():
            (question.folder / "repo" / path).write_text(text)
        question.meter.usage = Usage("recorded answer", calls=1, turns=1)
        return Reply(next(self._answers[question.agent]))


@click.command()
@click.option("--live", is_flag=True, help="Ask your real model.")
@json_option
@guarded
def demo(log: Log, live: bool, as_json: bool) -> int:
    """Watch the agents look after a made-up repository. It needs no account."""
    if not shutil.which("git"):
        raise NeedsPerson("git is not on the PATH. Install it.")
    say = (lambda text: None) if as_json else log.document
    no_proxy = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    os.environ["no_proxy"] = f"127.0.0.1,{no_proxy}"
    with TemporaryDirectory(prefix="agent-demo-") as name, Sandbox(Path(name) / "hub") as hub:
        folder, repo = Path(name), shop.open_shop(hub)
        (folder / "snapshot.txt").write_text(shop.SNAPSHOT)
        settings = _settings(folder, {**hub.env(), "REPO": repo.full_name}, live)
        model: Model = Models(settings) if live else Recorded(recorded.ANSWERS, recorded.EDITS)
        for name in set(settings.model.names.values()):
            model.check(name)
        say(f"GitHub is a local stand-in, and {repo.full_name} is made up.")
        if not live:
            say("The model's answers are recorded ones, written for this demo; --live asks Claude.")
            say(f'The first invents a quote, "{recorded.INVENTED}", which the agent rejects.')
        ticks, posts = [], list[dict[str, str]]()
        for scene in shop.SCENES:
            say(f"\n===== {scene.title} =====\n")
            if scene.needs_runner and (why := _why_no_runner(settings)):
                say(f"This scene is left out. {why}")
                continue
            scene.happen(repo)
            requests, writes = len(hub.requests), len(hub.writes())
            options = Options(by_name=bool(scene.agents), prints_results=not as_json)
            outcomes = run_agents(agents_named(scene.agents), settings, model, log, options)
            tick: dict[str, Any] = {
                "scene": scene.title,
                "exit_code": (code := max(outcome.exit_code for outcome in outcomes)),
                "requests": len(hub.requests) - requests,
                "writes": len(hub.writes()) - writes,
                "model_calls": sum(outcome.usage.calls for outcome in outcomes),
            }
            ticks.append(tick)
            nouns = {"requests": "request", "writes": "write", "model_calls": "model call"}
            say(f"\n{', '.join(count(tick[key], noun) for key, noun in nouns.items())}.")
            shown = [*_dossier_lessons(folder), *_posts(repo, hub.bot)]
            for post in (post for post in shown if post not in posts):
                posts.append(post)
                say(f"\n----- {post['where']} -----\n\n{_as_github_shows(post['body'])}")
            if code:
                break
        else:
            say(f"\n{_THE_END}")
        if as_json:
            log.data({"live": live, "ticks": ticks, "posts": posts})
    return code


def _settings(folder: Path, github: dict[str, str], live: bool) -> Settings:
    """The demo's settings. The user's own repository, token and database stay out of them."""
    passed = ("PATH", "no_proxy", *(_FOR_LIVE if live else ()))
    return settings_from(
        {name: os.environ.get(name, "") for name in passed}
        | (Environment(os.environ).matching(*claude_access.VARIABLES) if live else {})
        | ({} if live else {role.variable: "recorded-answers" for role in model_roles()})
        | github
        | {
            "AGENTS_DB_URL": (folder / "memory").as_uri(),
            "HEALTH_SNAPSHOT_FILE": str(folder / "snapshot.txt"),
            "KEEP_DOSSIER": str(folder / "dossiers"),
            "GITHUB_WRITE_PAUSE": "0",
            "FIX_PRS": "0",
            "SIGNATURE": "short",
            "RUNNER": "bubblewrap",
        }
    )


def _why_no_runner(settings: Settings) -> str:
    runner = chosen_runner(settings)
    lines = runner.inspect() if runner else ()
    return next((line.message for line in lines if line.state != "ok"), "")


def _as_github_shows(body: str) -> str:
    """A post without its hidden lines, such as its marker."""
    return re.sub(r"(?m)\n*^<!-- .* -->$", "", body).rstrip()


def _dossier_lessons(folder: Path) -> Iterator[dict[str, str]]:
    for file in folder.glob("dossiers/*/lessons.json"):
        yield {"where": "In the model's dossier: lessons.json", "body": file.read_text()}


def _posts(repo: Repo, bot: str) -> Iterator[dict[str, str]]:
    """The issues and pull requests that we opened, all comments, and our check runs."""
    for thread in repo.threads:
        if thread.author == bot:
            kind = "Pull request" if thread in repo.pulls else "Issue"
            closed = " (closed)" if kind == "Issue" and thread.state == "closed" else ""
            where = f"{kind} #{thread.number}{closed}: {thread.title}"
            yield {"where": where, "body": thread.body or ""}
        for comment in thread.comments:
            yield {
                "where": f"Comment by {comment.author} on #{thread.number}",
                "body": comment.body,
            }
    for pull in repo.pulls:
        for inline in pull.review_comments:
            where = f"Inline on #{pull.number}: {inline.path} line {inline.line}"
            yield {"where": where, "body": inline.body}
        for first in (inline for inline in pull.review_comments if inline.resolved_by):
            where = f"Thread on #{pull.number}: {first.path} line {first.line}"
            yield {"where": where, "body": "It is now resolved."}
    for check in repo.check_runs:
        where = f"Check run {check.name} on {check.head_sha[:7]}"
        yield {"where": where, "body": f"{check.conclusion or check.status}: {check.title}"}
