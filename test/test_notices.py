"""What a Slack or Discord channel is told, and what it is not."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import outages
from support.cases import (
    diagnosis,
    done,
    failed_deploy,
    failed_job,
    open_pull,
    ready_issue,
    review,
    rounding,
    write,
)
from support.load import Gate, open_pulls, wait_for_looks, wait_until
from support.ticks import as_token, logless_deploy, sql

from sandbox.slack import Slack

DOCTOR = "deploy-doctor"
KEY = "k3y-of-the-webhook"


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        hook = self.server
        hook.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        hook.paths.append(self.path)
        if hook.throttles:
            self.send_response(429)
            self.send_header("Retry-After", hook.throttles.pop(0))
            self.end_headers()
            return
        if not hook.status:
            hook.closed.wait()
            return
        self.send_response(hook.status)
        self.end_headers()

    def log_message(self, *args):
        pass


@pytest.fixture
def hook(world):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        server.bodies, server.status, server.closed = [], 200, threading.Event()
        server.paths, server.throttles = [], []
        server.origin = f"http://127.0.0.1:{server.server_port}"
        world.env["NOTIFY_URL"] = f"{server.origin}/services/T0/{KEY}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.closed.set()
        server.shutdown()


@pytest.fixture
def told(world, hook):
    """Run a command, and return the messages that it sent."""

    def run(*args, code=0, **env):
        hook.bodies.clear()
        result = world.agent(*args, **env)
        assert result.code == code, result
        assert KEY not in result.out + result.err
        return [body.get("text") or body["content"] for body in hook.bodies]

    return run


def test_an_outage_is_announced_with_its_suspect_and_its_recovery_once(world, told):
    bad = outages.bad_merge(world.repo)
    failed_deploy(world.repo)
    world.model.play(outages.blame(bad), diagnosis())
    assert ", suspect #1 by `maintainer` " in told(DOCTOR)[0]

    green = outages.passed_deploy(world.repo)
    (message,) = told(DOCTOR)
    assert f"`deploy` recovered on `main` with {green.sha[:7]} after 58 min " in message
    assert told(DOCTOR, AGENTS_DB_URL="none") == []


def test_the_webhook_hears_the_same_beside_slack_threads(world, told):
    ready_issue(world.repo)
    world.model.play(*rounding())
    with Slack(["chat:write", "channels:history"]) as slack:
        assert told("issue-worker", **slack.env()) == []
        logless_deploy(world.repo)
        (message,) = told(DOCTOR, **slack.env())
    assert "deploy diagnosed" in message and len(slack.shown()) == 3


def test_one_message_after_the_write_and_never_again(world, told):
    logless_deploy(world.repo)
    assert told(DOCTOR, "--dry-run") == []
    world.hub.fault("POST", "/issues$")
    assert told(DOCTOR, code=1) == []

    world.hub.fault("POST", "/issues$", when="after")  # applied, and the reply is lost
    (message,) = told(DOCTOR)

    assert message.startswith("acme/shop: deploy diagnosed as unclear: `deploy failed on main` ")
    assert message.endswith("/acme/shop/issues/1")
    assert told(DOCTOR) == told(DOCTOR, AGENTS_DB_URL="none") == []


def test_foreign_text_is_inert_in_both_formats(world, hook, told):
    title = "` <!here> @everyone <@1> [a](https://x.example) <http://x.example|b>"
    for path in ("services/T0", "api/webhooks/1"):
        failed_deploy(world.repo)
        world.model.play(diagnosis(title=title))

        (message,) = told(DOCTOR, NOTIFY_URL=f"{hook.origin}/{path}/{KEY}")

        _, quoted, link = message.split("`")
        assert "everyone" in quoted and "/acme/shop/issues/" in link
        assert not [live for live in ("@everyone", "<@1>", "](", "://") if live in quoted]
        if "webhooks" in path:
            assert hook.bodies == [{"content": message, "allowed_mentions": {"parse": []}}]
        else:
            assert hook.bodies == [{"text": message}] and not {"<", ">"} & set(message)


def test_a_pull_request_is_announced_as_red_then_ready_then_merged(world, told):
    ready_issue(world.repo)
    world.model.play(*rounding(), write("more.py", "MORE = 1\n"), done())
    world.env["AGENTS_DB_URL"] = "none"
    assert told("issue-worker") == []
    (pull,) = world.repo.pulls
    check = {"branch": pull.branch, "event": "pull_request"}

    for change, said in (
        (lambda: world.repo.add_run("ci", jobs=[failed_job()], **check), "fails its checks"),
        (lambda: world.repo.add_run("ci", conclusion="success", **check), "is ready"),
        (lambda: world.repo.merge(pull), "is merged"),
    ):
        change()
        (message,) = told("issue-worker")
        assert f"my pull request {said}" in message
        assert told("issue-worker") == []


def test_a_fix_is_ready_and_a_question_needs_a_person(world, told):
    failed_deploy(world.repo)
    ready_issue(world.repo)
    world.model.play(diagnosis(), *rounding(), done(status="blocked"))

    diagnosed, ready = told(DOCTOR, FIX_PRS=1)
    (asked,) = told("issue-worker")

    assert "diagnosed as real" in diagnosed and "ready for review" in ready
    assert "a person is needed: the model has a question" in asked
    assert told(DOCTOR, FIX_PRS=1, AGENTS_DB_URL="none") == []


def test_a_parked_subject_is_announced_once(world, told):
    logless_deploy(world.repo)
    world.hub.fault("POST", "/issues$", status=400, times=None, message="No ` *way*")

    first, second, (parked,) = (told(DOCTOR, code=1) for _ in range(3))

    assert first == second == told(DOCTOR) == []
    assert "is set aside after 3 failures" in parked and "*way*" in parked.split("`")[1]


def test_a_cap_is_announced_when_it_begins(world, hook, told):
    failed_deploy(world.repo)
    world.env["MAX_CALLS_PER_TICK"] = 0
    cap = ["acme/shop: the cap MAX_CALLS_PER_TICK (0) is reached"]
    assert told(DOCTOR, "--dry-run") == told(DOCTOR, AGENTS_DB_URL="none") == []
    hook.status = 500
    assert told(DOCTOR) == cap
    hook.status = 204
    assert told(DOCTOR) == cap

    # Neither a look at one subject nor an outage shows that it has ended.
    passed = world.repo.add_run("ci", conclusion="success")
    assert told(DOCTOR, "--run", passed.id, code=2) == []
    world.hub.fault("GET", "/repos/acme/shop$", status=400, times=3)
    assert told(DOCTOR, code=1) == told(DOCTOR) == []

    world.repo.runs.clear()
    assert told(DOCTOR) == []
    failed_deploy(world.repo)
    assert told(DOCTOR) == cap


def test_watch_does_not_announce_a_cap_again_because_a_call_has_outlasted_a_tick(world, hook):
    world.env |= {"MAX_CALLS_PER_DAY": 3, "TICK_AGENTS": "pr-reviewer"}
    open_pulls(world.repo, 2, author="stranger")
    world.model.play(review())
    assert world.tick().code == 0
    pull, gate = open_pull(world.repo), Gate(world)
    world.model.play(gate.turn, review())

    process = world.start("watch", "--every", "1s")
    gate.wait_for(1)
    wait_for_looks(world, 3)
    gate.open()
    wait_until(lambda: pull.comments)
    wait_for_looks(world, 3)
    process.terminate()

    assert world.finish(process).code == 0
    cap = "work for strangers may use only half of the cap MAX_CALLS_PER_DAY (3), and has used that"
    assert [body["text"] for body in hook.bodies] == [f"acme/shop: {cap}"]


def test_a_rejected_credential_is_one_message_for_a_fleet(world, told):
    world.hub.add_repo("acme/blog")
    env = as_token("not-a-token") | {"REPO": "acme/shop acme/blog"}
    assert told("tick", code=2, **env) == ["acme/shop: GitHub rejected the token"]
    assert told("tick", code=2, **env) == []

    failed_deploy(world.repo)
    world.model.play({"status": 401, "headers": {"x-should-retry": "false"}, "repeat": "forever"})
    (message,) = told(DOCTOR, code=2)
    assert "reject" in message and told(DOCTOR, code=2) == []


@pytest.mark.parametrize(("status", "tries"), [(404, 3), (None, 1), ("down", 0)])
def test_a_webhook_that_fails_or_hangs_stops_nothing(world, hook, status, tries):
    hook.status = status
    if status == "down":
        hook.shutdown()
        hook.server_close()
    for _ in range(3):
        logless_deploy(world.repo)

    result = world.agent(DOCTOR)

    assert (result.code, len(world.repo.issues), len(hook.bodies)) == (0, 3, tries)
    assert result.err.count("a notification was not delivered") == 3
    assert KEY not in result.err and hook.origin not in result.err


def test_discord_is_asked_to_say_whether_it_saved_the_message(world, hook, told):
    logless_deploy(world.repo)

    told(DOCTOR, NOTIFY_URL=f"{hook.origin}/api/webhooks/1/{KEY}?thread_id=7&wait=false")

    assert hook.paths == [f"/api/webhooks/1/{KEY}?thread_id=7&wait=true"]


def test_a_short_throttle_is_waited_out(world, hook, told):
    logless_deploy(world.repo)
    hook.throttles = ["0.05", "0"]

    first, *again = told(DOCTOR, AGENTS_DB_URL="none")

    assert again == [first, first]


@pytest.mark.parametrize("memory_url", ["sqlite", "postgres"], indirect=True)
def test_what_the_webhook_did_not_take_is_sent_by_a_later_run(world, hook, told, memory_url):
    world.env["AGENTS_DB_URL"] = memory_url
    for _ in range(2):
        logless_deploy(world.repo)
    hook.throttles = ["43323"]
    (first,) = told(DOCTOR)
    hook.status = 503
    assert told(DOCTOR) == [first]
    hook.status = 200
    assert told(DOCTOR, NOTIFY_URL=f"{hook.origin}/another/channel") == []

    assert [message[-9:] for message in told(DOCTOR)] == ["/issues/1", "/issues/2"]
    assert told(DOCTOR) == []


def test_a_broken_memory_is_announced_once_and_shown_by_status(world, hook, told):
    assert told("tick") == []
    file = world.folder / "memory/memory.sqlite3"
    whole = file.read_bytes()
    file.write_bytes(whole[: len(whole) // 2])

    hook.status = 404
    assert told("tick")
    hook.status = 200
    (message,) = told("tick")

    assert "malformed" in message and "the daily cap are off" in message
    assert told("tick") == told(DOCTOR) == []
    status = world.agent("status").out
    assert "calls unknown" in status and "the daily cap are off" in status
    file.write_bytes(whole)
    assert told("tick") == []
    file.write_bytes(whole[: len(whole) // 2])
    assert told("tick") == [message]


def test_in_a_pod_a_read_only_database_is_announced_by_a_tick_that_spends(
    world, told, postgres_url
):
    world.env |= {"AGENTS_DB_URL": postgres_url, "KUBERNETES_SERVICE_HOST": "127.0.0.1"}
    assert told(DOCTOR) == []
    name = postgres_url.rpartition("/")[2]
    sql(postgres_url, f"ALTER DATABASE {name} SET default_transaction_read_only = on")
    assert told(DOCTOR) == []
    failed_deploy(world.repo)
    world.model.play(diagnosis())

    _, message = told(DOCTOR)

    assert "read-only" in message and "the daily cap are off" in message
    status = world.agent("status", "--json").json
    assert (status["memory"], status["today"]["calls"]) == ("unknown", None)
    assert "the daily cap are off" in status["unknown"][0]["why"]
    assert status["repos"][0]["turns"][0]["summary"] == "nothing to do"
