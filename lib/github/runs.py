"""What we use of GitHub's records of a workflow's run and of its jobs."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from lib.base.clock import parse_time
from lib.github.records import Json, author


@dataclass(frozen=True)
class Run:
    id: int
    attempt: int
    workflow: str
    workflow_id: int
    path: str
    event: str
    conclusion: str
    branch: str
    sha: str
    actor: str
    from_fork: bool
    title: str
    url: str
    created_at: datetime
    updated_at: datetime
    calls: tuple[str, ...] = ()
    """The paths of this repository's reusable workflows that it called."""
    deploys_through: tuple[str, ...] = ()
    """If only some of its jobs are the deploy, the reusable workflows that those come from."""
    merged_pull: int = 0
    """The pull request whose merge started it. Then `branch` and `sha` are those of the base."""
    rerun_at: datetime | None = None
    rerun_by: str = ""
    """When the latest attempt was started, and by whom, if that is not the first."""

    @property
    def by_pull_request(self) -> bool:
        """Whether it ran for a change that was not merged yet."""
        is_pulls_event = self.event.startswith("pull_request") or self.event == "merge_group"
        return is_pulls_event and not self.merged_pull

    @classmethod
    def read(cls, item: Json) -> Self:
        path = (item.get("path") or "").partition("@")[0]
        head, base = (item.get(key) or {} for key in ("head_repository", "repository"))
        own = f"{base.get('full_name')}/".lower()
        used = (each["path"].partition("@")[0] for each in item.get("referenced_workflows") or ())
        restart = item.get("run_started_at") if item.get("run_attempt", 1) > 1 else None
        return cls(
            id=item["id"],
            attempt=item.get("run_attempt", 1),
            workflow=item.get("name") or path,
            workflow_id=item["workflow_id"],
            path=path,
            event=item["event"],
            conclusion=item.get("conclusion") or "",
            branch=item.get("head_branch") or "",
            sha=item["head_sha"],
            actor=author(item, "actor"),
            from_fork=head.get("full_name") != base.get("full_name"),
            title=item.get("display_title") or "",
            url=item["html_url"],
            created_at=parse_time(item["created_at"]),
            updated_at=parse_time(item["updated_at"]),
            calls=tuple(each[len(own) :] for each in used if each.lower().startswith(own)),
            rerun_at=parse_time(restart) if restart else None,
            rerun_by=author(item, "triggering_actor") if restart else "",
        )


@dataclass(frozen=True)
class Job:
    id: int
    name: str
    conclusion: str
    url: str
    seconds: float
    ended_at: datetime | None
    failed_steps: tuple[str, ...]
    has_steps: bool = True
    """False if no runner began it."""

    @classmethod
    def read(cls, item: Json) -> Self:
        start, end = item.get("started_at"), item.get("completed_at")
        return cls(
            id=item["id"],
            name=item["name"],
            conclusion=item.get("conclusion") or "",
            url=item.get("html_url") or "",
            seconds=(parse_time(end) - parse_time(start)).total_seconds() if start and end else 0,
            ended_at=parse_time(end) if end else None,
            failed_steps=tuple(
                step["name"]
                for step in item.get("steps") or ()
                if step.get("conclusion") in ("failure", "timed_out", "cancelled")
            ),
            has_steps=bool(item.get("steps")),
        )
