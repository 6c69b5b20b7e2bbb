"""The release, the model and the repositories that bench/load.py measures."""

import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from datetime import timedelta

import psutil
from support import ROOT, cases
from support.world import FILES, WORKFLOW
from sweep.model import Model, is_first, kind_of

RELEASE = "b0ba428"
REVIEW, MENTION = "findings", "answer"


def unpack_release(folder):
    done = subprocess.run(["git", "-C", ROOT, "archive", RELEASE], capture_output=True)
    if done.returncode:
        raise SystemExit(f"This clone has no commit {RELEASE}. Run `git fetch --unshallow`.")
    subprocess.run(["tar", "-xC", folder], input=done.stdout, check=True)
    for data in ("prompts", "rules"):  # or Python would prefer today's packages of these names
        (folder / data / "__init__.py").touch()
    return folder


class Endpoint(Model):
    """Takes `seconds` for each reply. `asked` holds the kind of each call, in order."""

    def __init__(self, seconds):
        super().__init__()
        self.seconds, self.asked = seconds, []

    def next_turn(self, request):
        self.requests.clear()  # a day of them is large
        if is_first(request):
            self.asked.append(kind_of(request))
        time.sleep(self.seconds)
        if kind_of(request) == REVIEW and f"+{cases.BUG}" not in request["messages"][1]["content"]:
            return cases.review()
        return super().next_turn(request)


def use_endpoint(world, seconds=0):
    endpoint = world.enter_context(Endpoint(seconds))
    world.env |= {"LLM_BASE_URL": endpoint.url, "LLM_MODEL": "small", "ANTHROPIC_API_KEY": None}
    return endpoint


def quiet_repository(hub, name):
    repo = hub.add_repo(name, FILES)
    repo.add_workflow("deploy", WORKFLOW)
    give_a_past(repo)
    return repo


def give_a_past(repo):
    """Nothing has happened in it for a week."""
    repo.created_at = repo.pushed_at = repo.clock.now() - timedelta(days=9)
    for days in (9, 8, 7):
        repo.add_run(conclusion="success", age=timedelta(days=days))
        repo.add_issue(age=timedelta(days=days))


def open_pulls(repo, count):
    """They all hold the same change, and were opened in the last five hours."""
    repo.commit({"app.py": cases.BUGGY_APP}, branch="mean")
    for number in range(count):
        repo.add_pull("mean", age=timedelta(hours=5) * (count - number) / count)


def fail_deploys(repo, count):
    for number in range(count):
        age = timedelta(hours=5) * (count - number) / count + timedelta(minutes=5)
        cases.failed_deploy(repo, age=age)


def mention(hub, repo, issue):
    return repo.add_comment(issue.number, f"@{hub.slug} what does `total` do?")


def reviewed(hub):
    """How many pull requests have a review with the model's finding."""
    return sum(bool(pull.review_comments) for repo in hub.repos for pull in repo.pulls)


def is_counted(request):
    """Whether it draws on the installation's hourly limit. GraphQL has a limit of its own."""
    return request.kind == "api" and request.token is not None and request.template != "/graphql"


def repository_of(hub, request):
    _, kind, *rest = request.path.split("/")
    if kind == "repositories":
        return hub.repo_with_id(int(rest[0]))
    return hub.find_repo("/".join(rest[:2])) if kind == "repos" else None


@contextmanager
def memory_of_children():
    """Yields a list that gets the megabytes of all our children together, twice a second.

    On Linux, memory that several of them share is counted once.
    """
    samples, done = [0], threading.Event()

    def size(process):
        with suppress(psutil.Error):
            return process.memory_full_info().pss if psutil.LINUX else process.memory_info().rss
        return 0

    def sample():
        while not done.wait(0.5):
            samples.append(sum(map(size, psutil.Process().children(recursive=True))) / 1e6)

    threading.Thread(target=sample, daemon=True).start()
    try:
        yield samples
    finally:
        done.set()
