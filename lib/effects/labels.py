"""The labels that steer an agent or mark its work. Their names are part of the interface."""

from lib.config.policy import Policy
from lib.config.settings import Settings
from lib.effects.kinds import Label

FAILURE = Label("deploy-failure", "b60205", "A deploy failed")
WRONG = Label("report-wrong", "fbca04", "This report by an agent is wrong")
DIGEST = Label("health-digest", "0e8a16", "The daily health digest")
_FAMILIES = ("agent-", "loop/", "prioridade/", "status/bloqueado")


def worker_labels(policy: Policy) -> list[Label]:
    return [
        Label(policy.go, "0e8a16", "The issue-worker may take this"),
        Label(policy.working, "1d76db", "The issue-worker has taken this"),
        Label(policy.blocked, "d93f0b", "The issue-worker needs a person"),
    ]


def controls_an_agent(name: str, settings: Settings) -> bool:
    ours = {FAILURE.name, WRONG.name, DIGEST.name, *settings.update_labels, *settings.work.labels}
    return name.lower() in ours or name.lower().startswith(_FAMILIES)
