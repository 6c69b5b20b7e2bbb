"""Reading who resolved or voted down a review thread, and resolving one."""

import time
from dataclasses import replace

import pytest
from support.cases import open_pull
from support.sandbox_client import connect
from support.ticks import as_token, publish

from lib.base.errors import Failure
from lib.base.log import Log
from lib.base.secrets import Secrets
from lib.config.network import Network
from lib.config.settings import GitHubSettings
from lib.effects.kinds import ResolveThread
from lib.github.connection import Connection
from lib.github.review_threads import review_threads
from lib.github.tokens import READ_ONLY, sign_in

TO_RESOLVE = {"metadata": "read", "contents": "write", "pull_requests": "write"}


@pytest.fixture
def api(tmp_path):
    with connect(tmp_path) as client:
        yield client


def read(api, token=""):
    settings = GitHubSettings(api.hub.url, "", 0, "", token or api.token)
    connection = Connection(settings, Network("", {}), Log(Secrets([])), time.monotonic() + 60)
    client = sign_in(settings, connection).access("acme/shop").client(READ_ONLY)
    return review_threads(client, "acme/shop", 1)


def test_each_thread_is_read_with_who_resolved_it_and_who_voted_it_down(api):
    repo, pull = api.repo, api.pull()
    first = repo.add_review_comment(pull, "One.")
    reply = repo.add_review_comment(pull, "No.", reply_to=first)
    repo.react(reply, "-1", "on-the-reply")
    for content, login in [("-1", "maintainer"), ("+1", "fan"), ("-1", "a[bot]"), ("-1", None)]:
        repo.react(first, content, login)
    pull.review_comments += [replace(first, id=2**40 + n, reactions=[]) for n in range(101)]
    by_person, by_bot, by_nobody, crowded = pull.review_comments[-4:]
    for comment, login in [(by_person, "maintainer"), (by_bot, "a[bot]"), (by_nobody, "ghost")]:
        repo.resolve_thread(comment, login)
    crowd = [f"passer-{n}" for n in range(100)] + ["maintainer"]
    for login in crowd:
        repo.react(crowded, "-1", login)

    threads = [(each.comment, each.resolved_by, each.thumbs_down) for each in read(api)]

    assert len(threads) == 102
    assert threads[0] == (first.id, "", ["maintainer", "a[bot]", "ghost"])
    assert threads[-4:] == [
        (by_person.id, "maintainer", []),
        (by_bot.id, "a[bot]", []),
        (by_nobody.id, "ghost", []),
        (crowded.id, "", crowd),
    ]


def test_a_failed_read_is_never_an_empty_list(api):
    api.pull()
    assert read(api) == []
    with pytest.raises(Failure, match="not accessible"):
        read(api, token=api.only(issues="read"))


def test_an_open_thread_is_resolved_with_a_token_that_does_nothing_else(world):
    repo, pull = world.repo, open_pull(world.repo)
    one, two, settled, other = (repo.add_review_comment(pull, text) for text in "abcd")
    repo.resolve_thread(settled)
    effects = [ResolveThread(pull.number, n) for n in (one.id, two.id, settled.id, 404)]
    world.hub.advance(2)  # so config.yml is read once, and the third query is the first write
    world.hub.fault("POST", "/graphql", when="after", skip=2)

    assert publish(world, *effects) == [("applied", [])]
    assert publish(world, *effects) == []

    resolvers = [comment.resolved_by for comment in (one, two, settled, other)]
    assert resolvers == [world.hub.bot, world.hub.bot, "maintainer", None]
    writers = [token for token in world.hub.tokens if "write" in token.permissions.values()]
    assert [token.permissions for token in writers] == [TO_RESOLVE] * 2
    assert [r for r in world.hub.requests if r.token in writers] == world.hub.writes()
    assert [r.injected for r in world.hub.writes()] == [True, False, False]


@pytest.mark.parametrize(("holder", "tries"), [("app", 0), ("action", 1), ("reader", 1)])
def test_without_the_right_it_is_skipped(world, holder, tries):
    repo, hub, pull = world.repo, world.hub, open_pull(world.repo)
    comments = [repo.add_review_comment(pull, text) for text in "ab"]
    hub.permissions["contents"] = repo.collaborators["reader"] = "read"
    env = {
        "app": {},
        "action": as_token(hub.actions_token(repo, hub.permissions)),
        "reader": as_token(hub.user_token("reader")),
    }[holder]

    assert publish(world, *(ResolveThread(pull.number, c.id) for c in comments), **env) == []

    assert ([c.resolved_by for c in comments], len(hub.writes())) == ([None, None], tries)
