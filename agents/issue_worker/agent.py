"""Turn the oldest issue that a writer has labelled into a pull request, and see that through."""

from agents.issue_worker.work import worker

AGENT = worker(
    "issue-worker",
    "Take one step from a labelled issue towards a green pull request.",
    lambda settings: settings.work.worker,
)
