"""Which pull requests are updates. An idle tick imports this module."""

from lib.github.records import Pull
from lib.pulls.live import why_not_live
from lib.repo.repo import Repo


def why_no_update(pull: Pull, repo: Repo) -> str:
    """Empty if a tick takes it up."""
    if (wanted := repo.settings.update_labels).isdisjoint(pull.labels):
        return f"it has no label that marks an update: {', '.join(sorted(wanted))} (UPDATE_LABELS)"
    return why_not_live(pull, repo)
