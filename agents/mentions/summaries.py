"""Find the review summaries that name us, and the whole reviews of our own pull requests.

GitHub has no list of a repository's reviews, so each pull request that has changed costs a request.
"""

from datetime import datetime, timedelta

from lib.base.clock import now, parse_time
from lib.base.subject import Kind, Subject
from lib.github.errors import Missing
from lib.github.lag import LONGEST_LAG
from lib.github.records import Json, Remark
from lib.memory.store import Memory
from lib.memory.subjects import SubjectState
from lib.repo.repo import Repo
from lib.repo.request import name_pattern
from lib.task.agent import Search

_MOST_WITHOUT_MEMORY = 10
"""With no memory every tick reads them again, so it takes only ours and those that changed last."""


def review_summaries(
    changed: list[Json], own: set[int], since: datetime, repo: Repo, search: Search
) -> list[Json]:
    """`changed` are issues and pull requests, the latest first. `own` are the numbers of ours."""
    if not repo.may("pull_requests", "read"):
        return []
    memory, name, found = search.memory, name_pattern(repo.mention_names), []
    pulls = {
        Subject.of(Kind.PULL, item["number"]) / "reviews": item
        for item in changed
        if "pull_request" in item and parse_time(item["updated_at"]) >= since
    }
    known = memory.recall(list(pulls))
    ours_first = sorted(pulls.items(), key=lambda each: each[1]["number"] not in own)
    for subject, pull in ours_first[: None if memory.lasts else _MOST_WITHOUT_MEMORY]:
        age = repo.opened_at - parse_time(pull["updated_at"])
        # The list of reviews may lag behind a fresh change, so it is read once more afterwards.
        version = pull["updated_at"] + (" fresh" if age < LONGEST_LAG else "")
        if subject in known and known[subject].version == version:
            continue
        # GitHub's times are whole seconds, so a review in the same second would change nothing.
        is_final = now() - parse_time(pull["updated_at"]) >= timedelta(seconds=1)
        try:
            reviews = repo.threads.reviews(pull["number"])
        except Missing:  # GitHub hides the pull requests of an account that it has flagged
            continue
        recent = [
            item
            for item in reviews
            if item.get("submitted_at") and parse_time(item["submitted_at"]) >= since
            if not repo.posts.ours([item])
        ]
        named = [item for item in recent if name.search(item.get("body") or "")]
        if pull["number"] in own:
            whole = [*recent, *_inline_comments(recent, pull["number"], repo)]
            named = [item for item in whole if is_from_a_person(item, since)]
        found += named
        if is_final and _are_done(named, memory):
            memory.settle(subject, version)
    return found


def is_from_a_person(item: Json, since: datetime) -> bool:
    """Whether someone other than a bot has written or edited this post from `since` on."""
    remark = Remark.read(item)
    return bool(remark.body) and remark.updated_at >= since and not remark.author.endswith("[bot]")


def _inline_comments(reviews: list[Json], number: int, repo: Repo) -> list[Json]:
    """An inline comment is dated when it was drafted, which may be long before its review."""
    submitted = {item["id"]: item["submitted_at"] for item in reviews}
    return [
        {**item, "updated_at": max(item["updated_at"], time)}
        for item in (repo.threads.inline_comments(number) if reviews else ())
        if (time := submitted.get(item["pull_request_review_id"])) and not repo.posts.ours([item])
    ]


def _are_done(reviews: list[Json], memory: Memory) -> bool:
    remarks = [Remark.read(item) for item in reviews]
    known = memory.recall([remark.subject for remark in remarks]).values()
    done = {(each.subject, each.version) for each in known if each.state is SubjectState.DONE}
    return all((remark.subject, remark.version) in done for remark in remarks)
