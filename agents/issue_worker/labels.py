"""The labels that the issue-worker creates. The loop creates none."""

from lib.config.policy import Policy
from lib.effects.kinds import Label
from lib.repo.repo import Repo


def worker_labels(policy: Policy) -> list[Label]:
    return [
        Label(policy.go, "0e8a16", "The issue-worker may take this"),
        Label(policy.working, "1d76db", "The issue-worker has taken this"),
        Label(policy.blocked, "d93f0b", "The issue-worker needs a person"),
    ]


def repository_labels(repo: Repo) -> set[str]:
    return {label["name"].lower() for label in repo.threads.labels()}
