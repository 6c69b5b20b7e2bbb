"""The repositories and memories that bench/cost.py measures."""

import random
from contextlib import closing
from datetime import timedelta

from cli.settings import settings_from
from lib.base.clock import now, stamp
from lib.base.log import Log
from lib.base.secrets import Secrets
from lib.base.usage import Usage
from lib.github.marker import Marker
from lib.memory.connect import MemoryConnection
from lib.memory.lessons import Lesson, Lessons
from lib.memory.reports import Report, Reports


def busy_repository(world, pulls, issues):
    """Every pull request was pushed to and reviewed within the last ten days."""
    repo = world.repo
    repo.add_run(conclusion="success", age=timedelta(hours=1))
    repo.commit({"more.py": "more = 1\n"}, branch="more")
    for number in range(issues):
        repo.add_issue(age=timedelta(days=365) * (issues - number) / issues)
    for number in range(pulls):
        age = timedelta(days=10) * (pulls - number) / pulls
        pull = repo.add_pull("more", age=age)
        reviewed = Marker("pr-reviewer", f"pull/{pull.number}", {"head": pull.head})
        repo.add_comment(pull.number, reviewed.line(), world.hub.bot, age=age)


def large_repository(hub, files, commits):
    dice = random.Random(1)

    def path(number):
        return f"src/{number % 50}/{number % 2500}/file{number}.py"

    def text():
        return "".join(f"value_{n} = {dice.getrandbits(64)}\n" for n in range(40))

    tree = {path(number): text() for number in range(files)}
    repo = hub.add_repo("acme/large", tree | {"README.md": "Hi\n", "README.pt-BR.md": "Oi\n"})
    script = []
    for number in range(commits):
        content = text()
        script += [
            f"commit refs/heads/main\ncommitter a <a@example.com> {int(now().timestamp())} +0000\n",
            "data 7\nChange\n" + ("" if number else f"from {repo.tip()}\n"),
            f"M 100644 inline {path(dice.randrange(files))}\ndata {len(content)}\n{content}\n",
        ]
    repo.store.run("fast-import", "--quiet", stdin="".join(script).encode())
    repo.store.run("repack", "-adq")
    return repo


def fill_memory(world, count):
    """Over 500 days, the pace of the default daily cap, with a lesson for each hundred."""
    with closing(
        MemoryConnection(settings_from(world.env), Log(Secrets([])), False, required=True)
    ) as link:
        reports, lessons = Reports(link, "acme/shop"), Lessons(link, "acme/shop")
        usage, answer = Usage("model", calls=1, cost_usd=0.05), {"summary": "Words. " * 100}

        def write(database):
            with database.transaction():
                for number in range(count):
                    at = stamp(now() - timedelta(days=500) * (count - number) / count)
                    report = Report("pr-reviewer", f"pull/{number}", "", answer, [], [], usage, at)
                    reports.write(database, report, None)
            database.run("ANALYZE")

        link.change(write)
        for number in range(0, count, 100):
            lessons.learn(Lesson(f"label/{number}", "pr-reviewer", "No.", report_id=number + 1))
