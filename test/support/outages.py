"""Steps that the tests of an outage share."""

from datetime import timedelta

from support.cases import diagnosis, failed_deploy, open_pull

GROUPED = "deploy: {group: true, close_on_pass: true}\n"
CAUSE = "URL = os.environ['DATABASE_URL']"


def configure(repo, text=GROUPED):
    repo.commit({".github/agents/config.yml": text})


def merge(repo, name, text="Text.\n", **changes):
    pull = open_pull(repo, {name: text}, name, **changes)
    repo.merge(pull)
    return pull


def passed_deploy(repo, **changes):
    return repo.add_run(**{"conclusion": "success", "age": timedelta(minutes=2)} | changes)


def blame(pull, quote=CAUSE):
    """A turn of the scripted model."""
    turn = diagnosis(suspect=pull.number)
    turn["answer"]["evidence"].append({"file": f"suspects/{pull.number}.diff", "quote": quote})
    return turn


def bad_merge(repo, **changes):
    """A deploy passed three hours ago. Then this pull request was merged, and the next failed."""
    passed_deploy(repo, age=timedelta(hours=3))
    pull = merge(repo, "db.py", f"{CAUSE}\n", **changes)
    failed_deploy(repo, age=timedelta(hours=1))
    return pull


def doctor(world, *turns, **env):
    """Run the doctor, and return how many model calls it made."""
    before = world.model.calls
    if turns:
        world.model.play(*turns)
    result = world.agent("deploy-doctor", **env)
    assert result.code == 0, result
    return world.model.calls - before


def opening(issue):
    """The lines that give the present state."""
    return issue.body.partition("\n\n")[0].splitlines()
