"""What Slack hears of a post: the effect's notice, in the thread of its outage or its issue."""

from collections.abc import Iterator
from contextlib import suppress

from msgspec import UNSET

from lib.base.clock import now
from lib.base.secrets import Secrets
from lib.base.subject import Kind
from lib.ci.reports import FailureData
from lib.ci.slack_threads import Belonging, issue_of, outage_thread, thread_about
from lib.editing.states import ENDINGS, FOR_A_PERSON, AttemptData, AttemptState
from lib.effects.kinds import Comment, Effect, NewIssue, Restate
from lib.effects.sealing import unsealed
from lib.github.errors import Missing, Moved
from lib.publishing.carried import messages_of
from lib.publishing.notices import inert, quoted
from lib.repo.repo import Repo
from lib.repo.stops import SlackCommandData
from lib.slack.records import WORKED_ISSUE, Message, answer_id, message_id

_Post = NewIssue | Comment | Restate


def news_of(effect: Effect, repo: Repo, secrets: Secrets) -> Message | None:
    if not repo.settings.slack or not isinstance(effect, _Post):
        return None
    marker, time = effect.marker, now().isoformat()
    belongs, attempt = marker.read(Belonging), marker.read(AttemptData)
    if isinstance(effect, Comment) and (asked := marker.read(SlackCommandData)).slack_ts:
        answer = inert(unsealed(effect.body).partition("\n\n")[2])
        thread, text = f"{WORKED_ISSUE}{effect.number}", f"{repo.name}#{effect.number}: {answer}"
        return Message(answer_id(asked.slack_ts), thread, text, time, effect.stops_work)
    is_worked = _stops_work(effect) or bool(belongs.go and attempt.state)
    text, in_channel = _words(effect, attempt, is_worked)
    if not text:
        return None
    name = message_id(marker.agent, marker.subject, text, attempt.at, belongs.recovered)
    about, link = repo.name, ""
    if isinstance(effect, Comment) and is_worked:
        number = belongs.issue or issue_of(effect.number, repo)
        thread = f"{WORKED_ISSUE}{number}"
        about += f"#{number}"
        # Only now is the title known to be approved. The model may later read this post's marker.
        if attempt.state is AttemptState.CHARGED and attempt.attempt == 1:
            secrets = secrets.with_shapes(repo.rules.credential_shapes())
            about += f" {quoted(secrets.scrub(repo.threads.thread(number).title))}"
    else:
        thread = _thread_of(effect, repo)
    if _has_opened(attempt):
        link = next((each["html_url"] for each in repo.threads.pulls_from(attempt.branch)), "")
    return Message(name, thread, inert(f"{about}: {text}"), time, in_channel, link)


def left_unsent(effect: Effect, repo: Repo) -> Iterator[Message]:
    """A run that died may have announced its attempt on GitHub alone. Slack must hear of the
    attempt before it hears of the death."""
    if isinstance(effect, Comment) and effect.marker.read(AttemptData).state is AttemptState.DIED:
        with suppress(Missing, Moved):  # the publisher finds out whether the thread is gone
            for post in repo.posts.ours(repo.threads.comments(effect.number)):
                yield from messages_of(post.item, repo.name)


def _words(effect: _Post, attempt: AttemptData, is_worked: bool) -> tuple[str, bool]:
    """The text, and whether the channel is to show it. It always shows a thread's first message."""
    notice, state = effect.notice, attempt.state
    if _has_opened(attempt):
        return notice or "my pull request is open", True
    if _stops_work(effect):
        return ENDINGS[AttemptState.STOPPED], True
    if is_worked and state in ENDINGS:
        return ENDINGS[state], True
    if is_worked and state is AttemptState.CHARGED and attempt.attempt and not notice:
        is_first = attempt.attempt == 1
        return "work has begun" if is_first else f"attempt {attempt.attempt} has begun", False
    if is_worked and state is AttemptState.PUSHED:
        return "a new commit is on my pull request", False
    is_a_step = bool(state) or (not isinstance(effect, Restate) and _is_a_failure(effect))
    return notice, notice.startswith(FOR_A_PERSON) or not is_a_step


def _stops_work(effect: _Post) -> bool:
    return isinstance(effect, Comment) and effect.stops_work


def _has_opened(attempt: AttemptData) -> bool:
    return attempt.state is AttemptState.PUSHED and attempt.parent == ""


def _is_a_failure(effect: _Post) -> bool:
    data = effect.marker.read(FailureData)
    return effect.marker.subject.is_a(Kind.RUN) and data.branch is not UNSET


def _thread_of(effect: _Post, repo: Repo) -> str:
    """An outage can have several issues, and one issue can tell of several outages."""
    if not isinstance(effect, Restate) and _is_a_failure(effect):
        return outage_thread(effect.marker.read(FailureData))
    if isinstance(effect, NewIssue) or not effect.number or effect.marker.subject.is_a(Kind.DAY):
        return effect.marker.subject
    return thread_about(effect.number, repo)
