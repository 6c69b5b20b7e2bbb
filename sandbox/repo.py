"""One repository, and the things that people and workflows do in it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

from sandbox.clock import Clock
from sandbox.conversations import Conversations
from sandbox.git import Files, Git
from sandbox.records import CheckRun, CommitStatus, Job, Pull, Push, Ruleset, Run, Workflow

ROLES = ("none", "read", "triage", "write", "maintain", "admin")


class Repo(Conversations):
    """Wherever a branch is optional, it is the default branch."""

    def __init__(
        self,
        full_name: str,
        folder: Path,
        clock: Clock,
        ids: Iterator[int],
        private: bool,
        default_branch: str,
    ) -> None:
        self.id = next(ids)
        super().__init__(clock, ids, Git(folder / f"{self.id}.git", default_branch))
        self.full_name = full_name
        self.former_names: list[str] = []
        self.private = private
        self.default_branch = default_branch
        self.created_at = self.pushed_at = clock.now()
        self.installed = True
        self.has_issues = True
        self.has_pull_requests = True
        self.has_drafts = True  # some plans have no draft pull requests in a private repository
        self.actions_may_open_pulls = False  # "Allow GitHub Actions to create ... pull requests"
        self.large = False  # the list of all inline comments times out without `since`
        self.largest_page: int | None = None  # a larger page of all comments times out
        self.push_rejections: list[str] = []
        self.archived = False
        self.plan_has_rules = True
        self.rulesets: list[Ruleset] = []
        self.signed_branches: list[str] = []  # patterns of a ruleset that requires signed commits
        self.hides_signing_rule = False  # it is classic protection, which we cannot read
        self.signs_commits = True  # an Enterprise Server does only if it is set to
        self.verified: set[str] = set()
        self.protected_branches: set[str] = set()
        self.must_be_up_to_date: set[str] = set()  # the bases that demand it of a pull request
        self.pushes: list[Push] = []  # oldest first
        self.lists_activity = True  # an old Enterprise Server does not
        self.collaborators = {"maintainer": "write"}
        self.private_members: set[str] = set()
        """Collaborators whom the list leaves out, though their permission can be asked for."""
        self.workflows: list[Workflow] = []
        self.runs: list[Run] = []
        self.check_runs: list[CheckRun] = []  # oldest first
        self.statuses: list[CommitStatus] = []  # oldest first
        self._forked: set[str] = set()

    @property
    def owner(self) -> str:
        return self.full_name.split("/")[0]

    @property
    def name(self) -> str:
        return self.full_name.split("/")[1]

    def role(self, login: str) -> str:
        roles = {name.lower(): role for name, role in self.collaborators.items()}
        return roles.get(login.lower(), "none" if self.private else "read")

    def has_role(self, login: str, least: str) -> bool:
        return ROLES.index(self.role(login)) >= ROLES.index(least)

    def requires_signatures(self, branch: str) -> bool:
        return any(fnmatchcase(branch, pattern) for pattern in self.signed_branches)

    def git(self, *args: str) -> str:
        """Run git in the bare repository; its output, less the final newline."""
        return self.store.text(*args)

    def tip(self, name: str | None = None) -> str:
        """The commit of a branch or a sha."""
        name = name or self.default_branch
        sha = self.store.resolve(self._ref(name)) or self.store.resolve(name)
        if sha is None:
            raise LookupError(f"{self.full_name} has no branch or commit {name!r}")
        return sha

    def commit(
        self,
        files: Files,
        branch: str | None = None,
        message: str = "Change files",
        start: str | None = None,
        by: str = "maintainer",
    ) -> str:
        """Push a commit. It follows `start`, else the branch, else the default branch."""
        ref = self._ref(branch or self.default_branch)
        parent = self.tip(start) if start else self.store.resolve(ref) or self.store.resolve("HEAD")
        sha = self.store.commit(ref, parent, files, message, self.clock.now())
        if ref.startswith("refs/heads/"):  # a push to a fork is no push here
            self.pushed_at = self.clock.now()
        self.sync_pulls(ref, by)
        return sha

    def update_branch(self, pull: Pull, method: Literal["merge", "rebase"] = "merge") -> str:
        """Press the button "Update branch"."""
        now, base = self.clock.now(), self.tip(pull.base)
        if method == "rebase":
            self.git("update-ref", pull.source, base)
            self.store.rebase(pull.source, pull.head, now)
        else:
            self.store.merge(pull.source, base, f"Merge branch '{pull.base}'", now)
        self.pushed_at = now
        self.sync_pulls(pull.source)
        return pull.head

    def retarget(self, pull: Pull, base: str) -> None:
        """Choose another base branch."""
        pull.base, pull.base_sha = base, self.tip(base)
        self._record(pull, "base_ref_changed", "maintainer")

    def reject_pushes(self, message: str, times: int = 1) -> None:
        """The next pushes over HTTP end with `! [remote rejected] ... (message)`."""
        self.push_rejections += [message] * times

    def sync_pulls(self, ref: str | None = None, by: str = "maintainer") -> None:
        """Record the pushes, and move open pull requests to where their branches now are."""
        if ref:
            self._record_push(ref, by)
        for pull in self.pulls:
            if pull.state != "open" or ref not in (None, pull.source):
                continue
            head = self._record_push(pull.source, by)
            if head is None:
                self.close(pull)
            elif head != pull.head:
                self.git("update-ref", f"refs/pull/{pull.number}/head", head)
                pull.earlier_heads.append(pull.head)
                pull.head, pull.base_sha = head, self.tip(pull.base)
                pull.updated_at = self.clock.now()

    def add_pull(
        self,
        branch: str,
        title: str = "Change files",
        body: str | None = "",
        author: str | None = "maintainer",
        base: str | None = None,
        draft: bool = False,
        fork: bool = False,
        age: timedelta = timedelta(),
        labels: Sequence[str] = (),
    ) -> Pull:
        """With `fork`, the branch leaves this repository, though `commit` still pushes to it."""
        base = base or self.default_branch
        if branch == base:
            raise ValueError("commit to another branch, then set pull.branch to the name to show")
        head = self.tip(branch)
        if fork and branch not in self._forked:
            self.git("update-ref", "-d", self._ref(branch))
            self._forked.add(branch)
            self.git("update-ref", self._ref(branch), head)
        opened = self.clock.now() - age
        pull = Pull(
            id=next(self.ids),
            number=self._next_number(),
            title=title,
            body=body,
            author=author,
            created_at=opened,
            updated_at=opened,
            branch=branch,
            source=self._ref(branch),
            head=head,
            base=base,
            base_sha=self.tip(base),
            draft=draft,
            fork=fork,
        )
        self.git("update-ref", f"refs/pull/{pull.number}/head", head)
        self._record_push(pull.source, author or "ghost")
        self._open_with(pull, labels)
        self.pulls.append(pull)
        return pull

    def merge(self, pull: Pull, method: Literal["merge", "squash", "rebase"] = "merge") -> str:
        """Whatever the method, `merge_commit_sha` is the commit that the base then points to."""
        now, ref = self.clock.now(), self._ref(pull.base)
        if method == "rebase":
            pull.rebased = self.store.rebase(ref, pull.head, now)
            pull.merge_sha = pull.rebased[-1]
        elif method == "squash":
            message = f"{pull.title} (#{pull.number})"
            pull.merge_sha = self.store.merge(ref, pull.head, message, now, squash=True)
        else:
            message = f"Merge pull request #{pull.number} from {pull.branch}\n\n{pull.title}"
            pull.merge_sha = self.store.merge(ref, pull.head, message, now)
        pull.merged_at = self.pushed_at = now
        self.close(pull)
        self.sync_pulls(self._ref(pull.base))
        return pull.merge_sha

    def add_workflow(self, name: str, path: str | None = None) -> Workflow:
        path = path or f".github/workflows/{name}.yml"
        workflow = next((known for known in self.workflows if known.path == path), None)
        if workflow is None:
            workflow = Workflow(next(self.ids), name, path, self.clock.now())
            self.workflows.append(workflow)
        return workflow

    def add_run(
        self,
        workflow: str = "deploy",
        path: str | None = None,
        sha: str | None = None,
        branch: str | None = None,
        event: str = "push",
        conclusion: str | None = "failure",
        status: str = "completed",
        age: timedelta = timedelta(minutes=5),
        actor: str = "maintainer",
        jobs: Sequence[Job] | None = None,
        fork: bool = False,
    ) -> Run:
        """Without `jobs`, the run has one job that ended as the run did."""
        known = [each for each in self.workflows if each.name == workflow and path is None]
        registered = known[0] if known else self.add_workflow(workflow, path)
        branch = branch or self.default_branch
        created = self.clock.now() - age
        run = Run(
            id=next(self.ids),
            number=1 + sum(each.workflow is registered for each in self.runs),
            workflow=registered,
            sha=sha or self.store.resolve(self._ref(branch)) or self.tip(),
            branch=branch,
            event=event,
            status=status,
            conclusion=conclusion if status == "completed" else None,
            actor=actor,
            fork=fork,
            created_at=created,
            started_at=created,
            updated_at=created,
        )
        self._start_jobs(run, jobs)
        self.runs.append(run)
        return run

    def rerun(
        self,
        run: Run,
        conclusion: str | None = "failure",
        jobs: Sequence[Job] | None = None,
        status: str = "completed",
        actor: str | None = None,
    ) -> Run:
        """Another attempt, with the same id and creation time.

        Without `jobs`, one that ends as the last did repeats that attempt's jobs.
        """
        if jobs is None and (status, conclusion) == (run.status, run.conclusion):
            jobs = run.jobs
        run.earlier_attempts.append(replace(run, earlier_jobs=[], earlier_attempts=[]))
        run.earlier_jobs += run.jobs
        run.attempt += 1
        run.rerun_by = actor
        run.status, run.conclusion = status, conclusion if status == "completed" else None
        run.started_at = self.clock.now()
        self._start_jobs(run, jobs)
        return run

    def add_check_run(
        self,
        sha: str,
        name: str = "build",
        conclusion: str | None = "failure",
        title: str | None = None,
        summary: str | None = None,
        url: str | None = None,
        app: str = "other-ci",
        text: str | None = None,
    ) -> CheckRun:
        """A check run of another App. With no conclusion, it is in progress."""
        now = self.clock.now()
        run = CheckRun(
            id=next(self.ids),
            name=name,
            head_sha=sha,
            app=app,
            created_at=now,
            status="completed" if conclusion else "in_progress",
            conclusion=conclusion,
            completed_at=now if conclusion else None,
            title=title,
            summary=summary,
            text=text,
            details_url=url,
        )
        self.check_runs.append(run)
        return run

    def add_status(
        self,
        sha: str,
        context: str = "ci/build",
        state: str = "failure",
        description: str | None = None,
        url: str | None = None,
    ) -> CommitStatus:
        """A commit status. It hides the earlier ones of its context."""
        now = self.clock.now()
        self.statuses.append(
            CommitStatus(next(self.ids), context, sha, state, now, description, url)
        )
        return self.statuses[-1]

    def finish(
        self, run: Run, conclusion: str = "success", jobs: Sequence[Job] | None = None
    ) -> Run:
        """End the attempt that is under way, now."""
        run.status, run.conclusion = "completed", conclusion
        self._start_jobs(run, jobs)
        run.updated_at = self.clock.now()
        return run

    def _record_push(self, ref: str, by: str) -> str | None:
        """Returns where the ref now is."""
        before = next((push.after for push in reversed(self.pushes) if push.ref == ref), None)
        if (after := self.store.resolve(ref)) and after != before:
            self.pushes.append(Push(len(self.pushes) + 1, ref, before, after, by, self.clock.now()))
        return after

    def _start_jobs(self, run: Run, jobs: Sequence[Job] | None) -> None:
        if jobs is None:
            jobless = run.conclusion == "startup_failure"
            jobs = [] if jobless else [Job(run.workflow.name, run.conclusion)]
        run.jobs = [
            replace(job, id=next(self.ids), attempt=run.attempt, started_at=run.started_at)
            for job in jobs
        ]
        longest = timedelta(minutes=max((job.minutes for job in jobs), default=0))
        run.updated_at = min(run.started_at + longest, self.clock.now())

    def _ref(self, branch: str) -> str:
        return f"refs/forks/{branch}" if branch in self._forked else f"refs/heads/{branch}"
