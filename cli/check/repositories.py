"""The checks on GitHub. They only read, with a token that can only read."""

import time
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from agents.custom.prompt import prompt_in
from cli.check.branch import branch_lines
from cli.check.config import config_lines
from cli.check.custom import agent_lines, obstacle_lines
from cli.check.permissions import check_run_lines, other_ci_lines, permission_lines, rerun_lines
from cli.check.rule_files import read_beside_config, rule_lines
from cli.tick import optional_agents
from lib.base.check_lines import CheckLine, attempt, failed, ok, problem, unknown
from lib.base.errors import Failure
from lib.base.log import Log
from lib.base.stopping import stop_other_threads
from lib.ci.deploys import workflow_words, workflows_setting
from lib.config.config_file import ConfigFile
from lib.config.repository import RepoConfig
from lib.config.rules import REPO_FOLDER
from lib.config.settings import Settings, repo_names
from lib.github.actions import Actions, choose
from lib.github.client import Client
from lib.github.connection import Connection
from lib.github.records import Repository
from lib.github.tokens import READ_ONLY, Access, Account, sign_in
from lib.memory.probe import probe_memory
from lib.repo.config_reading import read_config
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
            except BaseException:
                stop_other_threads()
                raise

    def _one(self, account: Account, name: str, in_fleet: bool) -> Iterator[CheckLine]:
        access = account.access(name)
        client = access.client(READ_ONLY)
        info = Repository.read(client.get(f"/repos/{name}"))
        if info.archived:
            yield problem("installation", "It is archived. Take it out of REPO.")
            return
        how = "the App is installed" if access.knows_permissions else "the token reaches it"
        yield ok("installation", how)
        try:
            file = read_config(name, access, client)
            yield from config_lines(file, self._settings)
        except Failure as failure:
            file = ConfigFile(error=str(failure))
            yield failed("config", failure)
        is_known = not (file and file.error)
        config = RepoConfig.from_settings(self._settings, file if is_known else None)
        ticking = self._ticking_with(config)
        if not info.has_issues:
            off = [agent.name for agent in self._agents if "issues" in agent.writes]
            yield (problem if ticking.intersection(off) else ok)(
                "issues",
                f"Issues are disabled, which stops {', '.join(off)}. To run those, turn issues on "
                "in the repository's settings.",
            )
        yield from attempt(
            "permissions", permission_lines(name, access, info, self._agents, ticking)
        )
        blocks = bool(config.review.block) and config.allows("pr-reviewer")
        yield from attempt("permission checks", check_run_lines(name, access, info, blocks))
        yield from rerun_lines(access, config)
        if config.custom:
            yield from attempt("custom", self._custom(name, access, client, info, config.file))
        yield from attempt("other CI", other_ci_lines(name, access, info))
        if not is_known:
            yield unknown("workflows", "The repository's config.yml may name them.")
        elif access.allows("actions", "read"):
            yield from attempt("workflows", self._workflows(client, name, config, in_fleet))
        else:
            yield unknown("workflows", "Listing them needs Actions: read.")
        yield from attempt("branch", branch_lines(name, access, client, info))
        if access.allows("contents", "read"):
            yield from attempt("rules", rule_lines(name, client, info.default_branch))

    def _custom(
        self, name: str, access: Access, client: Client, info: Repository, file: ConfigFile
    ) -> Iterator[CheckLine]:
        def read_prompt(path: str) -> str:
            return prompt_in(f"{REPO_FOLDER}/{path}", read_beside_config(name, client, path))

        yield from agent_lines(file, read_prompt)
        try:
            has_memory = probe_memory(self._settings) is not None
        except Failure:  # the line about the database says why
            has_memory = False
        yield from obstacle_lines(file, self._settings, access, has_memory, info.has_issues)

    def _ticking_with(self, config: RepoConfig) -> set[str]:
        """The agents that a tick runs in a repository with this config."""
        if config.agents is None or not self._ticking:
            return self._ticking
        offered = self._ticking | {agent.name for agent in optional_agents(self._settings)}
        fixed = {agent.name for agent in self._agents if agent.operators_only}
        return offered & {*config.agents, *fixed}

    def _workflows(
        self, client: Client, name: str, config: RepoConfig, in_fleet: bool
    ) -> Iterator[CheckLine]:
        wanted, setting = workflow_words(config), workflows_setting(config)
        if not wanted:
            yield ok("workflows", f"{setting} names none")
            return
        workflows = Actions(client, name).workflows()
        chosen, strays = (workflows, []) if "*" in wanted else choose(workflows, wanted)
        if not strays:
            listed = ", ".join(map(str, chosen)) or "every workflow, though there is none yet"
            yield ok("workflows", f"{setting} matches {listed}")
            return
        # As in a tick, a repository may have no deploy, or only some of a fleet's names.
        is_shared = in_fleet and not config.names_workflows
        expected = config.deploy.workflows is None or (is_shared and chosen)
        yield (ok if expected or "deploy-doctor" not in self._ticking_with(config) else problem)(
            "workflows",
            f"No workflow is called {', '.join(map(repr, strays))}. To watch deploys, set "
            f"{setting} to * or to some of these: "
            f"{', '.join(map(str, workflows)) or '(the repository has none)'}.",
        )
