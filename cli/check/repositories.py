"""The checks on GitHub. They only read, with a token that can only read."""

import time
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from cli.check.branch import branch_lines
from cli.check.permissions import permission_lines
from cli.check.rule_files import rule_lines
from lib.base.check_lines import CheckLine, attempt, failed, ok, problem, unknown
from lib.base.log import Log
from lib.config.settings import Settings, repo_names
from lib.github.actions import Actions, choose, name_words
from lib.github.client import Client
from lib.github.connection import Connection
from lib.github.records import Repository
from lib.github.tokens import READ_ONLY, Account, sign_in
from lib.runner.fleet import members
from lib.task.agent import Agent


class Repositories:
    def __init__(self, settings: Settings, agents: Sequence[Agent[Any]], ticking: set[str]) -> None:
        self._settings = replace(settings, shards=1, shard=0)  # every shard's repositories
        self._agents, self._ticking = agents, ticking
        self.checked: set[str] = set()
        """The names, in lower case, that `lines` has got to."""

    def lines(self, log: Log, leave_out: Collection[str] = ()) -> Iterator[CheckLine]:
        settings, account = self._settings, None
        ends = time.monotonic() + settings.tick_timeout
        connection = Connection(settings.github, settings.network, log, ends)
        try:
            signed_in = sign_in(settings.github, connection)
            yield ok("key", signed_in.describe())
            account = signed_in
        except Exception as error:  # noqa: BLE001
            yield failed("key", error)
        repo_names(settings.repos)
        if not account:
            yield unknown("repositories", "They need a GitHub credential that works.")
            return
        names, failures = members(settings, account)
        for entry, failure in failures.items():
            yield replace(failed("installation", failure), repo=entry)
        if not names and not failures:
            yield problem("repositories", "REPO matches none. Add some to the App's installation.")
        self.checked = {name.lower() for name in names} - {*leave_out}

        def check(name: str) -> list[CheckLine]:
            lines = attempt("installation", self._one(account, name, len(names) > 1))
            return [replace(line, repo=name) for line in lines]

        with ThreadPoolExecutor(settings.workers) as pool:
            try:
                for lines in pool.map(check, [n for n in names if n.lower() in self.checked]):
                    yield from lines
            finally:
                connection.stopping.set()

    def _one(self, account: Account, name: str, in_fleet: bool) -> Iterator[CheckLine]:
        access = account.access(name)
        client = access.client(READ_ONLY)
        info = Repository.read(client.get(f"/repos/{name}"))
        if info.archived:
            yield problem("installation", "It is archived. Take it out of REPO.")
            return
        how = "the App is installed" if access.knows_permissions else "the token reaches it"
        yield ok("installation", how)
        if not info.has_issues:
            off = [agent.name for agent in self._agents if "issues" in agent.writes]
            yield (problem if self._ticking.intersection(off) else ok)(
                "issues",
                f"Issues are disabled, which stops {', '.join(off)}. To run those, turn issues on "
                "in the repository's settings.",
            )
        yield from attempt(
            "permissions", permission_lines(name, access, info, self._agents, self._ticking)
        )
        if access.allows("actions", "read"):
            yield from attempt("workflows", self._workflows(client, name, in_fleet))
        else:
            yield unknown("workflows", "Listing them needs Actions: read.")
        yield from attempt("branch", branch_lines(name, access, client, info))
        if access.allows("contents", "read"):
            yield from attempt("rules", rule_lines(name, client, info.default_branch))

    def _workflows(self, client: Client, name: str, in_fleet: bool) -> Iterator[CheckLine]:
        wanted = name_words(self._settings.deploy_workflows.strip(", "))
        workflows = Actions(client, name).workflows()
        chosen, strays = (
            (workflows, []) if "*" in wanted else choose(workflows, wanted or ["deploy"])
        )
        if not strays:
            listed = ", ".join(map(str, chosen)) or "every workflow, though there is none yet"
            yield ok("workflows", f"DEPLOY_WORKFLOWS matches {listed}")
            return
        # As in a tick, a repository may have no deploy, or only some of a fleet's names.
        expected = not wanted or (in_fleet and chosen)
        yield (ok if expected or "deploy-doctor" not in self._ticking else problem)(
            "workflows",
            f"No workflow is called {', '.join(map(repr, strays))}. To watch deploys, set "
            "DEPLOY_WORKFLOWS to * or to some of these: "
            f"{', '.join(map(str, workflows)) or '(the repository has none)'}.",
        )
