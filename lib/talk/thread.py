"""A thread in the dossier: what trusted people and we ourselves wrote, and what it is about."""

import json
from textwrap import indent

from lib.changes.change import read_change
from lib.ci.facts import add_jobs
from lib.ci.failures import failed_jobs
from lib.evidence.dossier import Dossier, Source
from lib.github.errors import Missing
from lib.github.records import Json, Remark, Run, author
from lib.harness.desk import Desk
from lib.harness.repo import Repo
from lib.text.plain import count

_MOST_COMMENTS = 100
_MOST_RUNS = 3


def add_thread(issue: Json, asked: Remark, repo: Repo, desk: Desk) -> None:
    dossier, number = desk.dossier, issue["number"]
    is_pull = "pull_request" in issue
    items = repo.threads.conversation(number) if is_pull else repo.threads.comments(number)
    heard = [item for item in items if repo.posts.ours([item]) or repo.trusts(author(item))]
    if (older := len(heard) - _MOST_COMMENTS) > 0:
        dossier.notes.append(f"The thread's first {count(older, 'comment')} went unread.")
    _add_posts(dossier, [issue, *heard[-_MOST_COMMENTS:]], repo)
    dossier.add("request.md", desk.describe("mentions.request.md", asked=asked))

    runs: list[Run] = []
    if is_pull:
        runs = _add_pull(number, repo, desk)
    else:
        runs = _diagnosed_run(issue, repo)
        if tip := repo.default_tip():
            dossier.add_tree(tip)
            dossier.add_guidance(tip)
    if runs or is_pull:
        add_runs(runs, repo, desk)


def add_runs(runs: list[Run], repo: Repo, desk: Desk) -> None:
    """`runs.md`, and the logs of those that failed."""
    failed = [run for run in runs if run.conclusion not in ("", "success", "skipped", "neutral")]
    jobs, first = {}, 1
    for run in failed[:_MOST_RUNS]:
        jobs[run.id] = add_jobs(desk.dossier, failed_jobs(run, repo) or [], repo, first=first)
        first += len(jobs[run.id])
    if (more := len(failed) - _MOST_RUNS) > 0:
        desk.dossier.notes.append(f"The logs of {count(more, 'more failed run')} went unread.")
    seen = repo.may("actions", "read")
    summary = desk.describe("_runs.md", runs=runs, jobs=jobs, seen=seen)
    desk.dossier.add("runs.md", summary, Source("the workflow runs"))


def _add_posts(dossier: Dossier, items: list[Json], repo: Repo) -> None:
    """Each is a file, so that a quote links to its post. `thread.md` has them all, to read."""
    parts = {}
    for place, item in enumerate(items):
        login, name = author(item), f"thread/{place}.md"
        standing = "ours" if repo.posts.ours([item]) else "trusted" if repo.trusts(login) else ""
        text = "\n\n".join(filter(None, (item.get("title"), item.get("body"))))
        dossier.add(name, text, Source(f"post by {login}", item["html_url"]))
        facts = {key: item[key] for key in ("state", "path", "line") if item.get(key)}
        heading = f"# {name}, by {login} ({standing or 'not trusted'}) {json.dumps(facts)}"
        parts[name] = f"{heading}\n\n{indent(text, '    ')}\n"
    dossier.add_view("thread.md", "\n".join(parts.values()), *parts)


def _add_pull(number: int, repo: Repo, desk: Desk) -> list[Run]:
    dossier, pull = desk.dossier, repo.threads.pull(number)
    facts = {key: getattr(pull, key) for key in ("head", "base_branch", "draft", "mergeable")}
    dossier.add("pull-request.json", json.dumps(facts, indent=1), Source("its state", pull.url))
    if repo.may("contents", "read"):
        fork, head = repo.remote.pull(pull)
        dossier.add_tree(head)
        if tip := repo.default_tip():
            dossier.add_guidance(tip)
        if fork:
            budget = desk.settings.max_diff_bytes
            change = read_change(fork, head, desk.rules, dossier.secrets, budget)
            dossier.add("changes.diff", change.diff(), Source("the diff", f"{pull.url}/files"))
            dossier.add("not-shown.json", json.dumps(change.unread, indent=1, ensure_ascii=False))
            desk.topics.update(file.path for file in change.read)
            if over := len(change.unread.get("over_budget", ())):
                dossier.notes.append(f"The diff of {count(over, 'file')} was too long to read.")
    return repo.actions.runs_of(pull.head) if repo.may("actions", "read") else []


def _diagnosed_run(issue: Json, repo: Repo) -> list[Run]:
    subjects = [post.marker.subject for post in repo.posts.ours([issue])]
    if not subjects or not subjects[0].startswith("run/") or not repo.may("actions", "read"):
        return []
    try:
        return [repo.actions.run(int(subjects[0].removeprefix("run/")))]
    except Missing:
        return []
