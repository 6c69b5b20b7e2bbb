"""The code can send only what lib/github/endpoints.py lists, and the tests send all of that."""

import ast
import os
import re
import subprocess
import sys

import pytest
from graphql import OperationType, parse
from support import ROOT
from support.sandbox_client import R, connect

from lib.base.errors import NeedsPerson
from lib.github import endpoints
from lib.github.client import Client
from sandbox.routing import ROUTES

SOURCES = [path for name in ("agents", "cli", "lib") for path in (ROOT / name).rglob("*.py")]
SMALL_TABLE = """
from lib.github import endpoints

pytest_plugins = ["support.request_gate"]
endpoints.REST = [("GET", "/repos/{owner}/{repo}"), ("GET", "/repos/{owner}/{repo}/labels")]
endpoints.QUERIES = [endpoints.VIEWER]
"""
SMALL_SUITE = """
import os

import pytest
from support.sandbox_client import R, connect

FLAW = os.environ["FLAW"]


@pytest.fixture
def api(tmp_path):
    with connect(tmp_path) as client:
        client.session.headers["User-Agent"] = "tick-agents"
        yield client


def test_repository(api):
    api.get(R)
    api("POST", "/graphql", {"query": "{viewer{login}}"})


def test_labels(api):
    if FLAW:
        api("GET", f"{R}/labels", token=api.only(contents="read"))
        api("GET", f"{R}/labels", headers={"User-Agent": "a test's own client"})
        api.hub.fault("GET", "/labels", status=200)
    api.get(f"{R}/labels")
"""


def test_the_stand_in_serves_every_listed_request(tmp_path):
    assert set(endpoints.REST) - {(route.method, route.template) for route in ROUTES} == set()
    with connect(tmp_path) as api:
        for query in endpoints.QUERIES:
            reply = api("POST", "/graphql", {"query": query}).json()
            said = [error["message"] for error in reply.get("errors", [])]
            assert [message for message in said if not message.startswith("Variable '$")] == []


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("PUT", f"{R}/pulls/1/merge", None),
        ("POST", f"{R}/merges", None),
        ("PATCH", f"{R}/pulls/1", None),
        ("PATCH", f"{R}/pulls/1", {"title": "Round", "base": "release"}),
        ("GET", f"{R}/issues/events", None),
        ("DELETE", f"{R}/issues/1/labels/a/b", None),
        ("POST", "/graphql", {"query": "mutation { mergePullRequest }"}),
        ("POST", "/graphql", {"query": endpoints.RESOLVE_THREAD + "mutation { mergeBranch }"}),
    ],
)
def test_a_request_that_is_not_listed_is_refused(method, path, body):
    with pytest.raises(NeedsPerson, match="was not sent"):
        endpoints.check(method, path, body)


def test_the_api_moves_only_a_side_branch_and_only_forward():
    def move(ref, force=False, default="main"):
        endpoints.check("PATCH", f"{R}/git/refs/{ref}", {"sha": "1", "force": force}, default)

    move("heads/agents/issue-1")
    side = {"ref": "heads/topic"}
    others = [{"ref": ref} for ref in ("heads/main", "heads/topic/../main", "tags/v1")]
    for wrong in (*others, side | {"force": True}, side | {"default": ""}):
        with pytest.raises(NeedsPerson, match="was not sent"):
            move(**wrong)
    with pytest.raises(NeedsPerson, match="was not sent"):
        endpoints.check("POST", f"{R}/git/refs", {"ref": "refs/tags/v1", "sha": "1"}, "main")


def test_the_only_mutations_resolve_a_thread_and_switch_a_draft():
    operations = [each for query in endpoints.QUERIES for each in parse(query).definitions]
    changing = [each for each in operations if each.operation is not OperationType.QUERY]
    fields = [field.name.value for each in changing for field in each.selection_set.selections]
    assert fields == [
        "resolveReviewThread",
        "markPullRequestReadyForReview",
        "convertPullRequestToDraft",
    ]


def test_the_client_refuses_before_it_needs_a_connection_or_a_token():
    class Unneeded:
        def __getattr__(self, name):
            pytest.fail(f"the client went on to use {name}")

    client = Client(Unneeded(), Unneeded(), Unneeded())

    with pytest.raises(NeedsPerson, match="was not sent"):
        client.post(f"{R}/merges", {"base": "main", "head": "topic"})


def test_each_path_that_the_code_spells_out_is_listed():
    """The client would refuse any other, but only when that line first ran."""
    listed = [re.sub(r"\{\w+\}", "1", template) for _, template in endpoints.REST]
    spelt = {path for source in SOURCES for path in paths_in(source.read_text(encoding="utf-8"))}
    assert len(spelt) > 20
    assert [path for path in spelt if not any(re.fullmatch(path, each) for each in listed)] == []


def paths_in(source):
    """As patterns: the literal paths given to a client, a Listing or the publisher's Writer."""
    by_writer = ("._writer.once", "._writer.repeatable")
    senders = r"\b_?(client|signed)\.(get|all|pages|post|download|write)$|^Listing$|\._writer\."
    for call in ast.walk(ast.parse(source)):
        if isinstance(call, ast.Call) and re.search(senders, name := ast.unparse(call.func)):
            path = call.args[1 if name.endswith(("Listing", "write", *by_writer)) else 0]
            if isinstance(path, ast.Constant | ast.JoinedStr):
                parts = path.values if isinstance(path, ast.JoinedStr) else [path]
                texts = [re.escape(p.value) if isinstance(p, ast.Constant) else ".+" for p in parts]
                yield (".+/" if name.endswith(by_writer) else "") + "".join(texts)


@pytest.mark.parametrize(
    ("arguments", "flaw", "fails"),
    [
        (["-n", "2"], "", False),
        (["-n", "2"], "the labels are never really read", True),
        (["suite"], "the labels are never really read", True),
        (["-k", "repository"], "", False),
        (["suite/test_small.py::test_repository"], "", False),
    ],
)
def test_only_a_whole_run_fails_for_a_request_that_was_not_sent(tmp_path, arguments, flaw, fails):
    (tmp_path / "pytest.ini").write_text("[pytest]\ntestpaths = suite\n")
    (tmp_path / "suite").mkdir()
    (tmp_path / "suite/conftest.py").write_text(SMALL_TABLE)
    (tmp_path / "suite/test_small.py").write_text(SMALL_SUITE)
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT / "test"), "FLAW": flaw}
    command = [sys.executable, "-m", "pytest", f"--basetemp={tmp_path / 'temp'}", *arguments]

    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    unsent = ["GET /repos/{owner}/{repo}/labels"] if fails else []
    assert re.findall("^FAILED (.*)", done.stdout, re.MULTILINE) == unsent, done.stdout
    assert done.returncode == (1 if fails else 0), done.stdout + done.stderr
