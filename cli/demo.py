"""`agent demo`: two real ticks against a local stand-in for GitHub."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

from agents import AGENTS
from cli.runtime import guarded, json_option, settings_from
from cli.tick import run_agents
from lib.errors import NeedsPerson
from lib.harness.turn import Options
from lib.log import Log
from lib.model.claude import ClaudeCode
from lib.model.interface import Model, Question, Reply, Usage
from lib.settings import MODEL_CREDENTIALS, model_variable

if TYPE_CHECKING:
    import sandbox

_FOR_LIVE = (
    *MODEL_CREDENTIALS,
    *map(model_variable, AGENTS),
    *("ANTHROPIC_BASE_URL", "CLAUDE_BIN", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"),
    *("HTTPS_PROXY", "https_proxy"),
)


class Recorded:
    def __init__(self, answers: dict[str, list[dict[str, Any]]]) -> None:
        self._answers = {agent: iter(each) for agent, each in answers.items()}

    def check(self) -> None:
        """It needs nothing."""

    def ask(self, question: Question) -> Reply:
        return Reply(
            Usage("recorded answer", calls=1, turns=1), next(self._answers[question.agent])
        )


@click.command()
@click.option("--live", is_flag=True, help="Ask real Claude, with your credential.")
@json_option
@guarded
def demo(log: Log, live: bool, as_json: bool) -> int:
    """Watch two ticks on a made-up repository. It needs no account."""
    from sandbox import Sandbox, shop

    if not shutil.which("git"):
        raise NeedsPerson("git is not on the PATH. Install it.")
    say = (lambda text: None) if as_json else log.document
    os.environ["no_proxy"] = (
        f"127.0.0.1,{os.environ.get('no_proxy') or os.environ.get('NO_PROXY', '')}"
    )
    with TemporaryDirectory(prefix="agent-demo-") as folder, Sandbox(Path(folder) / "hub") as hub:
        repo = shop.open_shop(hub)
        # None of the user's own settings: their repository, token and database stay out of this.
        passed = ("PATH", "no_proxy", *(_FOR_LIVE if live else ()))
        settings = settings_from(
            {name: os.environ.get(name, "") for name in passed}
            | ({} if live else {model_variable(agent): "recorded-answers" for agent in AGENTS})
            | hub.env()
            | {"REPO": repo.full_name, "AGENTS_DB_URL": (Path(folder) / "memory").as_uri()}
            | {"GITHUB_WRITE_PAUSE": "0", "SIGNATURE": "short"}
        )
        model: Model = ClaudeCode(settings) if live else Recorded(shop.ANSWERS)
        model.check()
        say(f"GitHub is a local stand-in. {repo.full_name} has a failed deploy and a pull request.")
        if not live:
            say("The model's answers are recorded ones, written for this demo; --live asks Claude.")
            say(f'The first has an invented quote, "{shop.INVENTED}". See it rejected:')
        ticks = []
        for name in ("First", "Second"):
            say(f"\n===== {name} tick =====\n")
            requests, writes = len(hub.requests), len(hub.writes())
            outcomes = run_agents(
                list(AGENTS.values()), settings, model, log, Options(prints_results=not as_json)
            )
            tick = {
                "exit_code": max(outcome.exit_code for outcome in outcomes),
                "requests": len(hub.requests) - requests,
                "writes": len(hub.writes()) - writes,
                "model_calls": sum(outcome.usage.calls for outcome in outcomes),
            }
            ticks.append(tick)
            say("\n{requests} requests, {writes} writes, {model_calls} model calls.".format(**tick))
            for post in _posts(repo) if tick["writes"] else ():
                say("\n----- {where} -----\n\n{body}".format(**post))
            if tick["exit_code"]:
                break
        if as_json:
            log.data({"live": live, "ticks": ticks, "posts": list(_posts(repo))})
    return ticks[-1]["exit_code"]


def _posts(repo: "sandbox.Repo") -> Iterator[dict[str, str]]:
    for issue in repo.issues:
        yield {"where": f"Issue #{issue.number}: {issue.title}", "body": issue.body or ""}
    for pull in repo.pulls:
        for comment in pull.comments:
            yield {"where": f"Comment on #{pull.number}: {pull.title}", "body": comment.body}
        for inline in pull.review_comments:
            where = f"Inline on #{pull.number}: {inline.path} line {inline.line}"
            yield {"where": where, "body": inline.body}
