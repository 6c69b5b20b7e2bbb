"""A thread in the dossier: what trusted people and we ourselves wrote, and what it is about."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from textwrap import indent

from agents.deploy_doctor.reports import diagnosed_run
from agents.mentions.hearing import finding_above
from lib.base.clock import stamp
from lib.base.subject import Kind
from lib.base.text import count
from lib.ci.other_checks import other_checks
from lib.ci.runs import add_runs, latest_runs
from lib.evidence.change import Change, read_change
from lib.evidence.dossier import Dossier, Source
from lib.github.records import Issue, Json, Pull, Remark, api_path, author, inline_root
from lib.repo.replies import answered_by, pointed_at, turns_before
from lib.repo.repo import Repo
from lib.task.asking import room_for_inputs
from lib.task.task import Task

_MOST_COMMENTS = 100
_FACTS = ("created_at", "submitted_at", "state", "commit_id", "path", "line")


@dataclass(frozen=True)
class Gathered:
    before: list[Json]
    """The posts of the request's inline thread that came before it."""
    change: Change | None = None
    """What the pull request changes, if it could be read."""
    unseen: str = ""
    """Which checks we may not see. Only an answer that rests on the checks says so."""


def add_thread(
    issue: Issue,
    asked: Remark,
    repo: Repo,
    task: Task,
    to_edit: bool = False,
    sends_diff: bool = False,
) -> Gathered:
    """Put the thread in the dossier. With `sends_diff`, the diff is kept small enough to go along
    with the question.

    Of untrusted posts the model gets the opening one and those that the request answers. A model
    that is going `to_edit` code gets only those that the request points at.
    """
    if to_edit and not repo.posts.marker_of(issue) and not repo.trusts(issue.author):
        issue = replace(issue, title="", body="(Left out.)")
    elif to_edit and asked.subject.is_a(Kind.DESCRIPTION):  # without what a bot has added to it
        issue = replace(issue, body=asked.body)
    dossier, number, is_pull = task.open_dossier(), issue.number, issue.is_pull
    items = repo.threads.conversation(number) if is_pull else repo.threads.comments(number)
    answered = (pointed_at if to_edit else answered_by)(asked, items)
    trusts = repo.trust_among([*map(author, (*items, *answered)), issue.author])
    heard = [item for item in items if repo.posts.ours([item]) or trusts(author(item))]
    if (older := len(heard) - _MOST_COMMENTS) > 0:
        dossier.notes.append(f"The thread's first {count(older, 'comment')} went unread.")
    chosen = {api_path(item) for item in (*heard[-_MOST_COMMENTS:], *answered[-_MOST_COMMENTS:])}
    shown = [_as_first_post(issue), *(item for item in items if api_path(item) in chosen)]
    posts = {f"thread/{n}.md": item for n, item in enumerate(shown)}
    _add_posts(dossier, posts, trusts, repo)
    before = turns_before(asked, items)
    known = {api_path(item) for item in heard} | chosen
    if withheld := sum(api_path(item) not in known for item in before):
        dossier.notes.append(
            f"I left out {count(withheld, 'comment')} of this thread whose author is not trusted. "
            "To have me read one, link to it in a new request."
        )
    request = task.describe(
        "mentions.request.md",
        asked=asked,
        beside=[name for name, item in posts.items() if inline_root(item) == asked.inline_root],
        answered=[name for name, item in posts.items() if item in answered and item not in before],
        withheld=withheld,
        on_finding=not to_edit and bool(finding_above(before, repo)),
    )
    dossier.add("request.md", request)

    if not repo.may("contents", "read"):
        dossier.notes.append("The code went unread: the App lacks the Contents permission.")
    if is_pull:
        pull = repo.threads.pull(number)
        change = _add_pull(issue, pull, repo, task, to_edit, sends_diff)
        others = other_checks(pull.head, repo)
        add_runs(latest_runs(pull.head, issue.created_at, repo), repo, task, others)
        return Gathered(before, change, others.unseen)
    if tip := repo.default_tip():
        dossier.add_tree(tip)
    if run := diagnosed_run(issue, repo):
        add_runs([run], repo, task)
    return Gathered(before)


def _as_first_post(issue: Issue) -> Json:
    """The title and description, in the shape that GitHub gives to the comments which follow."""
    return {
        "id": issue.id,
        "user": {"login": issue.author},
        "title": issue.title,
        "body": issue.body,
        "html_url": issue.url,
        "created_at": stamp(issue.created_at),
        "state": issue.state,
    }


def _add_posts(
    dossier: Dossier, posts: dict[str, Json], trusts: Callable[[str], bool], repo: Repo
) -> None:
    """Each post is a file, so that a quote from it can link to it. `thread.md` has them all
    together, for reading."""
    parts = {}
    for name, item in posts.items():
        login = author(item)
        standing = "ours" if repo.posts.ours([item]) else "trusted" if trusts(login) else ""
        # A review's decision is in its text, so that a bare approval can be quoted.
        decision = f"Review by {login}: {item['state']}" if "submitted_at" in item else ""
        text = "\n\n".join(filter(None, (item.get("title"), decision, item.get("body"))))
        dossier.add(name, text, Source(f"post by {login}", item["html_url"]))
        facts = {key: item[key] for key in _FACTS if item.get(key)}
        heading = f"# {name}, by {login} ({standing or 'not trusted'}) {json.dumps(facts)}"
        parts[name] = f"{heading}\n\n{indent(text, '    ')}\n"
    dossier.add_view("thread.md", "\n".join(parts.values()), *parts)


def _add_pull(
    issue: Issue, pull: Pull, repo: Repo, task: Task, to_edit: bool, sends_diff: bool
) -> Change | None:
    """Add the pull request's state, code and diff."""
    dossier = task.dossier
    facts = {key: getattr(pull, key) for key in ("head", "base_branch", "draft", "mergeable")}
    facts["state"] = "merged" if issue.merged else issue.state
    dossier.add("pull-request.json", json.dumps(facts, indent=1), Source("its state", pull.url))
    if not repo.may("contents", "read"):
        return None
    fork, head = repo.remote.pull(pull)
    dossier.add_tree(head)
    base, changed = repo.remote.branch(pull.base_branch), head.changed_since(fork or head)
    task.add_guidance("edit" if to_edit else "other", base, changed)
    if not fork:
        dossier.notes.append("There is no diff: the branch shares no history with its base.")
        return None
    budget = task.settings.max_diff_bytes
    if sends_diff:
        budget = min(budget, room_for_inputs(task))
    change = read_change(fork, head, task.rules, dossier.secrets, budget)
    dossier.add("changes.diff", change.diff(), Source("the diff", f"{pull.url}/files"))
    dossier.add("not-shown.json", json.dumps(change.unread, indent=1, ensure_ascii=False))
    task.topics.update(file.path for file in change.read)
    if not sends_diff and (over := len(change.unread.get("over_budget", ()))):
        dossier.notes.append(f"The diff of {count(over, 'file')} was too long to read.")
    return change
