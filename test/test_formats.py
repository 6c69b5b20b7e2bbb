"""Today's command opens what earlier releases left: their memory, and their posts."""

import json
import re
from pathlib import Path
from typing import get_args

import pytest
from fixtures.saved import FOLDER, Saved, tables

from lib.effects.kinds import Effect
from lib.github.marker import Marker, read_marker
from lib.memory.migrations import MIGRATIONS

NEWEST = len(MIGRATIONS)
FIXTURES = sorted(folder.name for folder in FOLDER.glob("format-*"))
IN_TICK = "deploy-doctor pr-reviewer mentions feedback mirror-keeper flake-annotator triage"
IN_TICK += " ci-doctor custom"
FIRST_KINDS = {"label", "issue", "comment", "review"}
KINDS = {kind.__struct_config__.tag for kind in get_args(Effect)} - {"eyes"}  # 👀 is never stored
STORED = {
    "format-1": FIRST_KINDS,
    "format-2": FIRST_KINDS | {"relabel", "learn", "retire", "propose"},
    "format-3": KINDS - {"amend", "check", "resolve", "restate", "assign", "rerun"},
    "format-4": KINDS - {"amend"},
    "format-4-2": KINDS,
}
POSTS = [
    r"Issue deploy-doctor run/\d+",
    r"Comment deploy-doctor run/\d+/again",
    r"Comment deploy-doctor run/\d+/attempt/2",
    r"Comment deploy-doctor run/\d+/passed",
    r"Comment deploy-doctor rerun/\d+/1",
    r"Comment deploy-doctor run/\d+",
    r"Comment pr-reviewer pull/\d+",
    r"Review pr-reviewer pull/\d+/head/\w+/\w+",
    r"ReviewComment pr-reviewer pull/\d+/finding/\w+",
    r"ReviewComment pr-reviewer pull/\d+/finding/\w+/fixed",
    r"Comment mentions comment/\d+",
    r"Comment feedback label/\d+",
    r"Comment feedback thumb/.+",
    r"Comment looker comment/\d+",
    r"Issue reporter comment/\d+/answer",
    r"Pull mender comment/\d+",
    r"Comment flake-annotator pull/\d+/head/\w+",
    r"Comment ci-doctor pull/\d+",
    r"Comment triage issue/\d+",
    r"Comment mentions comment/\d+/given-up",
    r"Issue deploy-doctor day/[\d-]+/given-up/\d+",
    r"Comment deploy-doctor day/[\d-]+/given-up/\d+",
    r"Comment health-digest day/[\d-]+",
    r"Issue health-digest day/[\d-]+/0",
    r"Comment deploy-doctor fix/\d+",
    r"Comment deploy-doctor pull/\d+/attempt/\d+/outcome",
    r"Comment deploy-doctor pull/\d+/note/\d+",
    r"Comment deploy-doctor pull/\d+/recovered",
    r"Comment mirror-keeper pull/\d+",
    r"Comment issue-worker issue/\d+/go/\d+/attempt/1",
    r"Comment issue-worker issue/\d+/go/\d+/attempt/1/outcome",
    r"Comment issue-worker issue/\d+/go/\d+/note/\d+",
    r"Comment deploy-doctor pull/\d+/rewritten",
    r"Comment deploy-doctor fix/\d+/replaces/\d+",
    r"Comment mentions comment/\d+/held/\d+",
    r"Comment issue-worker .+/outcome/parked",
    r"Comment mentions comment/\d+ asked",
    r"Pull deploy-doctor revert/\d+ asked",
    r"Pull .+",
]
_CHANGED_BY_A_TICK = {"subjects", "turns", "posts", "drafts", "looks", "outcomes"}


def version_of(name):
    return int(name.split("-")[1])


def lists_of_posts(repo):
    lists = [repo.issues, repo.pulls, *(thread.comments for thread in repo.threads)]
    return lists + [each for pull in repo.pulls for each in (pull.reviews, pull.review_comments)]


def ours(repo):
    posts = [post for each in lists_of_posts(repo) for post in each]
    return [post for post in posts if read_marker(post.body or "")]


def texts(repo):
    return sorted(lasting_part(post.body) for post in ours(repo))


def lasting_part(body):
    """ci-doctor edits its comment to say the same in today's words, so only its headings last."""
    if body.startswith("**Why the checks fail"):
        return "\n".join(re.findall(r"(?m)^(?:\*\*Why|###) .*", body))
    return body


def run(world, *commands, **env):
    """The subjects that were work."""
    results = [world.agent(name, "--json", TICK_AGENTS=IN_TICK, **env) for name in commands]
    assert all(each.code == 0 and "memory" not in each.err for each in results), [
        r.err for r in results
    ]
    return [i["subject"] for each in results for turn in each.json["agents"] for i in turn["items"]]


def waiting(memory):
    return [row for row in memory["subjects"] if row["effects"]]


@pytest.mark.parametrize("memory_url", ["sqlite", "postgres"], indirect=True)
@pytest.mark.parametrize("name", FIXTURES)
def test_a_memory_of_each_format_opens_whole_and_nothing_is_repeated(world, name, memory_url):
    world.env["AGENTS_DB_URL"], version = memory_url, version_of(name)
    Saved(world, name).memory_at(memory_url)
    before, posts = tables(memory_url), texts(world.repo)
    assert len(before["migrations"]) == version
    assert all(rows for table, rows in before.items() if table != "drafts")
    kinds = {effect["kind"] for row in waiting(before) for effect in json.loads(row["effects"])}
    assert kinds == STORED[name]

    run(world, "tick", "issue-worker")

    assert (texts(world.repo), world.model.calls) == (posts, 0)
    after = tables(memory_url)
    assert (len(after["migrations"]), waiting(after)) == (NEWEST, [])
    for table in before.keys() - _CHANGED_BY_A_TICK:
        for row in before[table]:
            assert any(row.items() <= kept.items() for kept in after[table]), (table, row)
    done = {(row["agent"], row["subject"]) for row in after["subjects"] if row["state"] == "done"}
    assert {(row["agent"], row["subject"]) for row in before["subjects"]} <= done
    shown = world.agent("history", "--json", "--limit", 100).json["reports"]
    old = [report for report in shown if report["subject"] != "labels" or version > 1]
    ids = {row["id"] for row in before["reports"]}
    reworded = {r["id"] for r in shown if r["agent"] == "ci-doctor" and not r["calls"]} - ids
    assert {report["id"] for report in old} - reworded == ids
    if version > 1:
        assert "Prices are in cents." in world.agent("lessons").out


@pytest.mark.parametrize("name", FIXTURES)
def test_effects_stored_in_each_format_are_published_as_they_were(world, name):
    repo, saved = world.repo, Saved(world, name)
    saved.memory_at(world.env["AGENTS_DB_URL"])
    posts, branches = texts(repo), repo.git("for-each-ref", "refs/heads")
    late = [post for post in ours(repo) if post.id > saved.facts["last_round"]]
    late = [post for post in late if read_marker(post.body).data.get("state") != "charged"]
    for each in lists_of_posts(repo):
        each[:] = [post for post in each if post not in late]
    for pull in (post for post in late if hasattr(post, "branch")):
        repo.git("update-ref", "-d", pull.source)
    assert len(late) >= 4

    run(world, "tick", "issue-worker")

    def unnumbered(bodies):
        return sorted(re.sub(r"#\d+", "#", body) for body in bodies)

    assert (unnumbered(texts(repo)), world.model.calls) == (unnumbered(posts), 0)
    assert repo.git("for-each-ref", "refs/heads") == branches


@pytest.mark.parametrize("name", FIXTURES)
def test_old_posts_alone_say_that_the_work_is_done(world, name):
    Saved(world, name)
    posts = texts(world.repo)

    run(world, "tick", "issue-worker")
    if version_of(name) > 1:
        run(world, "health-digest")

    assert (texts(world.repo), world.model.calls) == (posts, 0)
    for post in ours(world.repo):
        post.body = post.body.rpartition("\n")[0]
    again = run(world, "pr-reviewer", "deploy-doctor", AGENTS_DB_URL="none", MAX_CALLS_PER_TICK=0)
    assert {subject.split("/")[0] for subject in again} >= {"run", "pull"}


def test_each_marker_version_and_each_kind_of_post_has_a_fixture(world):
    manual = (Path(__file__).parents[1] / "docs/formats.md").read_text()
    rows = re.search(r"(?m)^\| Post \|.*\n.*\n((?:\|.*\n)+)", manual)[1].splitlines()
    assert {*map(version_of, FIXTURES)} == {*range(1, NEWEST + 1)}
    assert STORED[FIXTURES[-1]] == KINDS
    Saved(world, FIXTURES[-1])
    marked = [(type(post).__name__, read_marker(post.body)) for post in ours(world.repo)]
    found = [
        f"{kind} {marker.agent} {marker.subject}{' asked' * ('asked' in marker.data)}"
        for kind, marker in marked
    ]

    assert len(rows) == len(POSTS)
    assert [kind for kind in POSTS if not any(re.fullmatch(kind, each) for each in found)] == []
    recorded = "".join(path.read_text() for path in FOLDER.glob("*/github.json"))
    newest = int(re.search(r":v(\d+) ", Marker("an-agent", "a subject").line())[1])
    assert {*map(int, re.findall(r"<!-- tick-agents:v(\d+) ", recorded))} == {*range(1, newest + 1)}
