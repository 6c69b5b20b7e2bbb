"""Make one attempt at a change, and record it on GitHub.

A comment counts (charges) the attempt before the model runs, and later tells its outcome.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from textwrap import indent

from msgspec import structs

from lib.base.clock import today
from lib.editing.copy import WorkingCopy
from lib.editing.engine import edit
from lib.editing.job import EditJob
from lib.editing.notes import Note, state_of
from lib.editing.opening import Target, opening_of
from lib.editing.patch import with_patch
from lib.editing.statement import restated, with_statement
from lib.editing.states import UNFINISHED, AttemptData, AttemptState
from lib.editing.titles import new_title
from lib.effects.kinds import THE_ISSUE, THE_REASON, AmendPull, Effect, Guard, Propose
from lib.github.posts import Post
from lib.github.records import Json, author
from lib.publishing.held import held_by_merge
from lib.publishing.proposals import WouldMerge
from lib.repo.pull_templates import find_template
from lib.repo.repo import Repo
from lib.task.task import Task

_MOST_POSTS = 50


def attempt(
    job: EditJob,
    target: Target,
    guard: Guard,
    note: Note,
    repo: Repo,
    task: Task,
    outcome: Note | None = None,
    ending: Callable[[AttemptState], Sequence[Effect]] = lambda state: (),
    claim: Sequence[Effect] = (),
    is_announced: bool = True,
) -> list[Effect]:
    """Let the model make the change that the dossier describes, and return the effects.

    The result is written into `note`, or into `outcome` if that is given. The effects in `claim`
    are published before the attempt is charged. `ending` returns the effects that follow each final
    state. Work that nobody asked for, and that may come to nothing, need not be announced.
    """
    dossier, outcome = task.dossier, outcome or note
    if target.number and (merging := repo.set_to_merge(job.branch, target.number)):
        reply_to = note.reply_to if note.number == merging.number else 0
        task.claim(held_by_merge(merging, outcome.marker, reply_to, task.prompts()))
        raise WouldMerge(merging)
    if dossier.commits.get("tree") != job.start.sha:
        dossier.add_tree(job.start)
    task.add_guidance("edit")
    protected = [glob for name in job.limits.lists for glob in repo.rules.globs(name)]
    dossier.add_view("protected.txt", "\n".join(protected))
    # Do all that can fail without a model now. After the charge, a failure would cost an attempt.
    copy = WorkingCopy(dossier.folder / "repo", job.start)
    repo.committer()
    template = "" if target.number else find_template(repo)
    for name, text in (("pull_template.md", template), ("title.md", target.title)):
        if text:
            dossier.add_view(name, text)
    for name in job.limits.lists:
        repo.rules.paths(name)
    task.prompts().check()
    will_try = task.config.changes.commands and task.settings.runner.kind != "none"
    existing = repo.threads.pull(target.number) if target.number and will_try else None
    is_ours = existing is not None and repo.posts.marker_of(existing) is not None
    if existing and is_ours and not job.fork:
        # The description speaks of the whole pull request, and not of its latest commit.
        job = replace(job, baseline=repo.remote.pull(existing)[0])
    charge, result_note = (n.with_data(branch=job.branch, day=today()) for n in (note, outcome))
    if job.merge:
        result_note = result_note.with_data(base=job.merge.base.sha)
    if is_announced:
        undo = [charge.say(task, AttemptState.RETURNED)]
        task.claim(*claim, charge.say(task, AttemptState.CHARGED), undo=undo)

    # A dry run has not set the label that the guard looks for.
    watched = structs.replace(guard, label="") if task.context.dry_run else guard
    result = edit(job, watched, copy, repo, task)
    told = {**vars(result), "notes": dossier.notes}
    told["conflicts"] = job.merge.files if job.merge else []
    del told["state"]
    withdrawn = [
        result_note.say(task, AttemptState.WITHDRAWN, why=THE_REASON),
        *ending(AttemptState.WITHDRAWN),
    ]
    pull = f"#{target.number}" if target.number else THE_ISSUE
    title = new_title(target.title, result, task)
    retitle = AmendPull(target.number, title, target.title, guard=guard)
    if title and not result.draft:
        retitled = result_note.with_data(at=job.tip)
        said = retitled.say(task, AttemptState.RETITLED, **told, into=pull, title=title)
        return [structs.replace(retitle, otherwise=withdrawn), said]
    if not result.draft:
        if result.state is AttemptState.CONFLICT:
            told |= {"into": pull, "files": told["conflicts"]}
            told["is_followed"] = bool(note.data.most)
        said = result_note.say(task, result.state, **told)
        if result.patch:
            said = with_patch(said, result.patch, result.answer["summary"], task)
        return [said, *ending(result.state)]
    opening = None if target.number else opening_of(target, result, template, outcome, task)
    pushed = result_note.with_data(sha=result.sha, parent=job.tip)
    if not opening:  # a new pull request is news, and one more commit on an old one is not
        pushed = replace(pushed, quiet=[AttemptState.PUSHED])
    told["is_draft"] = bool(opening and opening.draft)
    said = pushed.say(task, result.state, **told, into=pull, opened=bool(opening))
    return [
        *([retitle] if title else []),  # first, so that the checks which the push starts see it
        Propose(job.branch, job.tip, result.draft, result.sha, opening, guard, withdrawn),
        *([restated(target.number, result.trial, task)] if is_ours and result.trial else []),
        said if opening else with_statement(said, result.trial, task),
        *ending(result.state),
    ]


def pulls_of(posts: Iterable[Post], repo: Repo) -> list[Post]:
    """Our pull requests from the branches that these notes name, oldest first."""
    notes = (post.marker.read(AttemptData) for post in posts)
    branches = {note.branch for note in notes if note.state and note.branch}
    return repo.posts.ours(pull for name in branches for pull in repo.threads.pulls_from(name))


def add_posts(
    task: Task, name: str, items: Iterable[Json], label: Callable[[Json], str] = lambda item: ""
) -> None:
    """Add posts to the dossier. They are indented, so that no text can pose as another person's."""
    parts = []
    for item in list(items)[-_MOST_POSTS:]:
        place = f" on {item['path']!r}" if "path" in item else ""
        place += f" ({said})" if (said := label(item)) else ""
        text = "\n\n".join(filter(None, (item.get("diff_hunk"), item.get("body"))))
        parts.append(f"# By {author(item)}{place}\n\n{indent(text, '    ')}\n")
    if parts:
        task.dossier.add(name, "\n".join(parts))


def add_attempts(task: Task, posts: Iterable[Post]) -> None:
    """Add what came of earlier attempts to the dossier: refusals, objections and questions."""
    told = (p.item for p in posts if state_of(p) not in (None, AttemptState.NOT_TRIED, *UNFINISHED))
    add_posts(task, "attempts.md", told)
