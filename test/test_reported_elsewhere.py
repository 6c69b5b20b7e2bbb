"""Inputs that have broken other bots, where no test of an agent has them."""

import contextlib
import select
import socket
import socketserver
import threading
from urllib.parse import urlsplit

from support import cases
from support.scripted_endpoint import ScriptedEndpoint, calls, use_endpoint

from agents.mentions.work import MOST_A_DAY
from lib.github.marker import Marker
from sandbox import Submodule


def test_a_thread_gets_only_so_many_replies_a_day(world):
    busy, quiet = world.repo.add_issue(), world.repo.add_issue()
    for n in range(MOST_A_DAY - 1):
        reply = f"A reply.\n\n{Marker('mentions', f'comment/{n}').line()}"
        world.repo.add_comment(busy.number, reply, author=world.hub.bot)
    for issue in (busy, busy, quiet):
        world.repo.add_comment(issue.number, "@bot help")

    result = world.agent("mentions", MENTION_NAME="bot")

    replies = [sum(c.author == world.hub.bot for c in issue.comments) for issue in (busy, quiet)]
    assert (result.code, replies) == (0, [MOST_A_DAY, 1]), result
    assert "replies for today" in result.err


def test_a_submodules_server_is_never_asked(world):
    server, heard = world.enter_context(ScriptedEndpoint()), []
    server._server.verify_request = lambda _, address: heard.append(address)
    modules = f'[submodule "v"]\n\tpath = vendor\n\turl = {server.url}/v.git\n'
    (world.home / ".gitconfig").write_text("[submodule]\n\trecurse = true\n")
    pull = cases.open_pull(world.repo, {".gitmodules": modules, "vendor": Submodule("1" * 40)})
    world.model.play(cases.review())

    assert world.agent("pr-reviewer").code == 0

    assert (len(pull.comments), heard) == (1, [])


def test_a_review_that_github_moves_to_an_amended_commit_does_not_count(world):
    pull = cases.open_pull(world.repo)
    world.model.play(cases.review(cases.finding()), cases.review(summary="Amended."))
    assert world.agent("pr-reviewer").code == 0
    amended = world.repo.commit({"app.py": "pass\n"}, branch="mean", start="main")
    for post in (*pull.reviews, *pull.review_comments):
        post.commit_id = amended

    assert world.agent("pr-reviewer", AGENTS_DB_URL="none").code == 0

    assert world.model.calls == 2 and f"`{amended[:7]}`" in pull.comments[0].body


def test_a_prompt_of_200_kb_reaches_the_model_whole(world):
    prompt = "Some more guidance.\n" * 10_000 + "The last line."
    (world.cwd / "deploy-doctor.md").write_text(prompt)
    cases.failed_deploy(world.repo)
    world.model.play(cases.diagnosis())

    result = world.agent("deploy-doctor", PROMPTS_DIR=world.cwd)

    assert result.code == 0 and prompt in world.model.prompts[0], result


def test_one_proxy_and_ca_serve_rest_graphql_and_git(make_world):
    world, tunnels = make_world(prefix="/api/v3", tls=True), set()
    hub = ("127.0.0.1", urlsplit(world.hub.origin).port)

    class Tunnel(socketserver.BaseRequestHandler):
        """Whatever is asked for, it leads to the stand-in."""

        def handle(self):
            self.request.recv(65536)
            with socket.create_connection(hub) as far, contextlib.suppress(ConnectionError):
                tunnels.add(far.getsockname())
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {far: self.request, self.request: far}
                while data := (ready := select.select([*other], [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    proxy = world.enter_context(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel))
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    world.callback(proxy.shutdown)
    peers = []
    world.hub._servers[0].verify_request = lambda _, peer: peers.append(peer) or True
    cases.ready_issue(world.repo)
    use_endpoint(world).play(calls(("create", {"path": "repo/a", "content": "a"})), cases.done())

    address = f"http://127.0.0.1:{proxy.server_address[1]}"
    result = world.agent("issue-worker", HTTPS_PROXY=address, SSL_CERT_FILE=world.hub.ca_file)

    assert (result.code, len(world.repo.pulls)) == (0, 1), result
    assert any(request.path.endswith("/graphql") for request in world.hub.requests)
    assert set(peers) == tunnels
