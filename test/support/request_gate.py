"""A pytest plugin that fails the whole suite if the code can send a request that no test sent.

The client refuses whatever lib/github/endpoints.py does not list, so that table is all that the
code can send. A request counts as sent when the `agent` command got a true, successful answer.
"""

from pathlib import Path

import pytest

from lib.github import endpoints
from sandbox import Sandbox

USER_AGENT = "tick-agents"
NARROWING_OPTIONS = "keyword markexpr deselect ignore ignore_glob lf stepwise collectonly setuponly"
sent = set()
unsent = []


def rest_name(method, template):
    return f"{method} {template}"


def query_name(query):
    return f"GraphQL {' '.join(query.split())}"


def note(request):
    if request.headers.get("User-Agent") != USER_AGENT or request.injected:
        return
    if request.template == "/graphql":
        if request.status == 200 and "errors" not in request.reply:
            sent.add(query_name(request.body["query"]))
    elif request.status < 300 or request.status == 302:  # a log is answered with a redirect
        sent.add(rest_name(request.method, request.template))


def never_sent():
    listed = [rest_name(*each) for each in endpoints.REST] + [*map(query_name, endpoints.QUERIES)]
    return [name for name in listed if name not in sent]


def is_whole_suite(config):
    if any(config.getoption(name, None) for name in NARROWING_OPTIONS.split()):
        return False
    asked = [Path(config.invocation_params.dir, argument).resolve() for argument in config.args]
    return all(
        any((config.rootpath / folder).resolve().is_relative_to(path) for path in asked)
        for folder in config.getini("testpaths")
    )


def pytest_configure():
    Sandbox.observers.append(note)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    sent.update(getattr(node, "workeroutput", {}).get("requests_sent", []))


def pytest_sessionfinish(session):
    config = session.config
    if hasattr(config, "workeroutput"):  # under xdist, each worker has seen only its own tests
        config.workeroutput["requests_sent"] = sorted(sent)
        return
    ended = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
    if ended and session.testscollected and not session.shouldfail and is_whole_suite(config):
        unsent.extend(never_sent())
    if unsent:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter):
    if unsent:
        terminalreporter.section("requests that no test sent", red=True)
        for name in unsent:
            terminalreporter.line(f"FAILED {name}", red=True)
        terminalreporter.line(
            "Test each through `agent`, or take it out of lib/github/endpoints.py."
        )
