"""The issue-worker's steps under a stricter policy, and a set of other defaults for that."""

from dataclasses import replace

from agents.issue_worker.agent import worker
from lib.base.environment import Environment
from lib.base.errors import NeedsPerson, Off

_GRAMATICO = {
    "LOOP_LABEL": "loop/pronto",
    "LOOP_STOP_LABEL": "loop/pare",
    "LOOP_BLOCKED_LABEL": "status/bloqueado",
    "LOOP_PRIORITY_LABELS": ",".join(
        f"prioridade/{level}" for level in ("critica", "alta", "media", "baixa", "*")
    ),
    "PR_LANGUAGES": "pt-BR,en",
}


def loop_variables(env: Environment) -> dict[str, str]:
    """The loop works only where LOOP_REPO names it. REPO and GITHUB_REPOSITORY are for the other
    agents."""
    if not env.text("LOOP_REPO"):
        raise NeedsPerson("LOOP_REPO is not set. Set it to the owner/name that the loop works on.")
    if not env.text("LOOP_APPROVERS").strip(", @"):
        raise NeedsPerson(
            "LOOP_APPROVERS is not set. Set it to the logins whose label may start the loop."
        )
    return {"REPO": env.text("LOOP_REPO")}


def gramatico_variables(env: Environment) -> dict[str, str]:
    app, key = env.text("PIRSIG_APP_ID"), env.text("PIRSIG_APP_PRIVATE_KEY_B64")
    if not app or not key:
        raise Off("it needs its own App, in PIRSIG_APP_ID and PIRSIG_APP_PRIVATE_KEY_B64")
    defaults = {name: env.text(name, value) for name, value in _GRAMATICO.items()}
    return defaults | loop_variables(env) | {"GH_APP_ID": app, "GH_APP_PRIVATE_KEY_B64": key}


LOOP = replace(
    worker(
        "loop",
        "Run a stricter issue-worker, which has one pull request open at a time.",
        lambda settings: settings.work.loop,
        "agents.issue_worker.work:run_as_loop",
    ),
    variables=loop_variables,
)
GRAMATICO_LOOP = replace(
    LOOP,
    name="gramatico-loop",
    summary="Run the loop with Portuguese labels and an App of its own.",
    variables=gramatico_variables,
    model_variable="LOOP_MODEL",
)
