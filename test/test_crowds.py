"""Thousands of people, pull requests or tokens cost no more for each than a few do."""

import cProfile
import json
import pstats
import subprocess
import sys
from datetime import timedelta

import pytest
from support import ROOT
from support.cases import done, open_pull, ready_issue, review, rounding
from support.world import AGENT
from test_mentions import answer, dossier, mentions, replies

from lib.base.secrets import Secrets

PROFILED = """
import atexit, itertools, runpy, sys, threading
_, agent, *ours = sys.argv
calls = itertools.count()
def count(frame, event, _):
    if frame.f_code.co_filename.startswith(tuple(ours)):
        next(calls)
atexit.register(lambda: print(next(calls)))
sys.argv = [agent, "tick"]
threading.setprofile(count)
sys.setprofile(count)
runpy.run_path(agent, run_name="__main__")
"""


def crowd(repo, number, people, body="Me too.", **changes):
    for count in range(people):
        repo.add_comment(number, body, author=f"person{count}", **changes)


def asked_about(world):
    return sum("/collaborators" in request.path for request in world.hub.requests)


def test_a_mention_among_5000_comments_by_2000_people(world):
    repo, old = world.repo, timedelta(days=30)
    pull = open_pull(repo, age=old)
    repo.collaborators |= {"Early": "maintain", "triager": "triage", "private": "write"}
    repo.private_members.add("private")
    for login in ("Early", "triager", "friend", "other[bot]"):
        repo.add_comment(1, f"The words of {login}.", author=login, age=old)
    crowd(repo, 1, 2000, age=old)
    for count in range(3000):  # GitHub takes no reply in a conversation of over 2,500 comments
        repo.add_review_comment(
            pull, "Me too.", "app.py", 6, author=f"person{count % 2000}", age=old
        )
    repo.add_comment(1, "The words of private.", author="private")
    repo.add_comment(1, "@bot what does total do?")
    world.model.play(answer())
    mentions(world, KEEP_DOSSIER=world.folder / "kept", TRUSTED_USERS="friend")

    assert len(replies(pull.comments)) == 1
    assert len(world.hub.requests) < 200
    thread = dossier(world)["thread.md"]
    assert all(f"The words of {login}." in thread for login in ("Early", "friend", "private"))
    assert not any(words in thread for words in ("triager", "other[bot]", "Me too."))


def test_if_the_list_of_writers_is_refused_only_the_latest_people_are_heard(world):
    repo = world.repo
    issue = repo.add_issue()
    repo.collaborators["early"] = "write"
    repo.add_comment(1, "The words of early.", author="early")
    crowd(repo, 1, 200)
    repo.add_comment(1, "@bot what does total do?")
    world.hub.fault("GET", "/collaborators$", status=404, times=None)
    world.model.play(answer())
    mentions(world, KEEP_DOSSIER=world.folder / "kept")

    assert len(replies(issue.comments)) == 1
    assert asked_about(world) <= 32
    thread = dossier(world)["thread.md"]
    assert "early" not in thread and "Me too." not in thread


@pytest.mark.parametrize("first", ["maintainer", "stranger"])
def test_a_crowd_that_says_stop_neither_pauses_reviews_nor_hides_a_writers_stop(world, first):
    pull = open_pull(world.repo)
    world.repo.add_comment(pull.number, "@bot stop", author=first)
    crowd(world.repo, pull.number, 300, body="@bot stop")
    world.model.play(review())
    result = world.agent("pr-reviewer", MENTION_NAME="bot", KEEP_DOSSIER=world.folder / "kept")

    assert (result.code, world.model.calls) == (0, int(first == "stranger"))
    assert asked_about(world) <= 32
    if first == "stranger":
        assert {post["trusted"] for post in json.loads(dossier(world)["thread.json"])} == {False}


def test_the_issue_worker_under_a_crowd(world):
    issue = ready_issue(world.repo)
    world.model.play(done(status="blocked", summary="To how many places?"))
    assert world.agent("issue-worker").code == 0
    world.repo.add_comment(issue.number, "Use three places.")
    crowd(world.repo, issue.number, 300)
    world.hub.requests.clear()
    world.model.play(*rounding())
    assert world.agent("issue-worker", KEEP_DOSSIER=world.folder / "kept").code == 0

    heard = dossier(world)["replies.md"]
    assert "Use three places." in heard and "Me too." not in heard
    assert asked_about(world) <= 32


def test_a_crowds_thumbs_teach_nothing_and_hide_no_writers(world):
    pull = open_pull(world.repo)
    world.model.play(review())
    world.agent("pr-reviewer")
    for login in ("maintainer", *(f"person{number}" for number in range(300))):
        world.repo.react(pull.comments[0], "-1", login)
    world.hub.requests.clear()
    assert world.agent("feedback").code == 0

    assert len(world.agent("lessons", "--json").json["lessons"]) == 1
    assert asked_about(world) <= 32


def test_our_function_calls_grow_no_faster_than_the_pull_requests(world):
    """A profiler counts the calls. Twice as many new pull requests may add twice as many."""
    repo, counts = world.repo, []
    repo.commit({"more.py": "more = 1\n"}, branch="more")
    for more in (25, 50, 100):
        for _ in range(more):
            repo.add_comment(repo.add_pull("more").number, "Nice.")
        command = [sys.executable, "-c", PROFILED, AGENT, ROOT / "lib", ROOT / "agents"]
        env = world.env | {"MAX_CALLS_PER_TICK": "0", "AGENTS_DB_URL": "none"}
        ran = subprocess.run(command, env=env, cwd=world.cwd, capture_output=True, check=True)
        counts.append(int(ran.stdout.split()[-1]))
    few, some, many = counts
    assert 0 < many - some < 2.2 * (some - few)


def test_a_thousand_tokens_are_all_hidden_and_take_no_more_searches_than_ten():
    def searches(count):
        tokens = [f"ghs_{number:036}" for number in range(count)]
        secrets = Secrets([])
        shared = secrets.with_shapes([])
        secrets.add(*tokens, "another secret")
        text = f"ghs_ghs_x ghs_{tokens[0]}{tokens[-1]} another secret {tokens[1][:-1]}"
        with cProfile.Profile() as profile:
            scrubbed = shared.scrub(text)
        assert scrubbed == f"ghs_ghs_x ghs_[redacted][redacted] [redacted] {tokens[1][:-1]}"
        assert secrets.copy().scrub(" ".join(tokens)).split() == ["[redacted]"] * count
        return sum(stat[0] for key, stat in pstats.Stats(profile).stats.items() if "find" in key[2])

    assert searches(1000) == searches(10)
