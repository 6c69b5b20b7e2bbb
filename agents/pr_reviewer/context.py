"""What people wrote about a pull request, as data for the model."""

from collections.abc import Callable
from typing import Any

from lib.base.text import count
from lib.evidence.dossier import Dossier
from lib.github.records import Json, Pull, author
from lib.repo.repo import Repo

_MOST_COMMENTS = 100


def add_context(dossier: Dossier, pull: Pull, conversation: list[Json], repo: Repo) -> None:
    """Add the description, the thread and linked issues. They are JSON, so that no text can pose as
    another person's, or as our own label."""
    thread = [item for item in conversation if not repo.posts.ours([item])]
    in_thread = repo.trust_among(map(author, thread))

    def written(item: Json, trusts: Callable[[str], bool], *keys: str) -> dict[str, Any]:
        login = author(item)
        fields = {key: item[key] for key in keys if item.get(key)}
        return {"author": login, "trusted": trusts(login), **fields}

    about = {"author": pull.author, "trusted": repo.trusts(pull.author), "base": pull.base_branch}
    dossier.add_json("pull-request.json", {**about, "title": pull.title, "body": pull.body})
    dossier.add_json(
        "thread.json",
        [written(item, in_thread, "path", "line", "body") for item in thread[-_MOST_COMMENTS:]],
    )
    if (older := len(thread) - _MOST_COMMENTS) > 0:
        dossier.notes.append(f"The thread's first {count(older, 'comment')} went unread.")
    if repo.may("issues", "read") and (issues := repo.threads.linked_issues(pull)):
        dossier.add_json(
            "linked-issues.json",
            [written(issue, repo.trusts, "number", "title", "body") for issue in issues],
        )
