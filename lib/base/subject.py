"""The name of what a piece of work or a post is about. Markers and memory store it as text."""

from enum import StrEnum


class Kind(StrEnum):
    RUN = "run"
    """A workflow run that failed."""
    PASS = "pass"
    """A workflow run that passed."""
    FIX = "fix"
    """Our attempt to fix what made a run fail."""
    REVERT = "revert"
    """Our revert of a merged pull request."""
    RERUN = "rerun"
    """Whether a run that failed is re-run with nobody asking."""
    PULL = "pull"
    ISSUE = "issue"
    COMMENT = "comment"
    DESCRIPTION = "description"
    """The opening post of an issue or a pull request."""
    REVIEW = "review"
    """The summary of a person's review."""
    CONVERSATION = "conversation"
    """All that people have written on a pull request of ours."""
    LABEL = "label"
    """An issue of ours that a person labelled as wrong."""
    THUMB = "thumb"
    """A 👎 on a post of ours."""
    SLACK = "slack"
    """A command that a member gave in Slack."""
    DAY = "day"
    SCHEDULE = "schedule"
    """A time at which one of a repository's own agents is due."""


class Subject(str):
    """A kind and a key, such as `pull/7`. Further parts name something within it, as in
    `pull/7/finding/ab12`."""

    @classmethod
    def of(cls, kind: Kind, key: object) -> "Subject":
        return cls(f"{kind}/{key}")

    def __truediv__(self, part: object) -> "Subject":
        return Subject(f"{self}/{part}")

    def is_a(self, kind: Kind) -> bool:
        return self.startswith(f"{kind}/")

    @property
    def number(self) -> int:
        """The key, for the kinds whose key is a number or an id of GitHub's."""
        return int(self.split("/")[1])

    @property
    def root(self) -> "Subject":
        """The kind and the key, without any further parts."""
        return Subject("/".join(self.split("/")[:2]))

    @property
    def after_kind(self) -> str:
        return self.partition("/")[2]
