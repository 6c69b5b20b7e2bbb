"""Take back a finding of our review, because a trusted person has shown it to be wrong."""

from msgspec.structs import replace

from agents.mentions.agent import finding_id
from agents.mentions.mention import Mention
from agents.pr_reviewer.requests import ReplyData, withdraw
from lib.base.quoting import own_words
from lib.base.text import clip
from lib.effects.kinds import Comment, Effect, Learn
from lib.effects.sealing import unsealed
from lib.github.posts import Post
from lib.github.records import Json, author
from lib.memory.lessons import LONGEST_ABOUT, LONGEST_LESSON, Lesson
from lib.repo.repo import Repo
from lib.repo.request import name_pattern
from lib.task.task import Task


def concede(finding: Post, before: list[Json], reply: Comment, mention: Mention) -> list[Effect]:
    """The reply's marker records the concession, and `follow_up` is the next step. So nothing is
    read from GitHub while the answer that was paid for is not yet stored."""
    repo, task, name = mention.repo, mention.task, finding_id(finding)
    if any(post.marker.read(ReplyData).withdraws == name for post in repo.posts.ours(before)):
        return [reply]
    marker = reply.marker.holding(ReplyData(withdraws=name))
    body = f"{task.render('mentions.withdrawn.md')}\n\n{reply.body}"
    task.has_next_step = True
    return [*_lesson(finding, before, mention), replace(reply, marker=marker, body=body)]


def follow_up(reply: Post, repo: Repo, task: Task) -> list[Effect]:
    """If this reply of ours concedes a finding that the review still shows, take it out."""
    if not (name := reply.marker.read(ReplyData).withdraws):
        return []
    pull = repo.threads.pull(reply.number)
    if pull.locked:
        return []
    task.admit(pull, needs_model=False, writes=["pull_requests"])
    return withdraw(name, pull, repo, task)


def _lesson(finding: Post, before: list[Json], mention: Mention) -> list[Effect]:
    """A lesson instructs the model, so it holds neither their quotes nor the model's words."""
    asked, scrub = mention.asked, mention.task.secrets.scrub
    said = [asked.body]
    for item in reversed(before):  # their objection may run over several replies
        if author(item) != asked.author or mention.repo.posts.ours([item]):
            break
        said.insert(0, item["body"])
    words = "\n\n".join(map(own_words, said))
    words = name_pattern(mention.repo.mention_names).sub("", words).strip()
    if not mention.task.memory.lasts or not any(map(str.isalnum, words)):
        return []
    lesson = Lesson(
        source=asked.subject,
        agent=finding.marker.agent,
        text=clip(scrub(words), LONGEST_LESSON),
        author=asked.author,
        about=clip(scrub(unsealed(finding.item["body"])), LONGEST_ABOUT),
        url=finding.url,
        thread=finding.number,
        topics=[finding.item["path"]],
    )
    return [Learn(lesson)]
