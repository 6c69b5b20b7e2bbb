"""`agent setup`, with the test in the place of the browser."""

import base64
import html
import json
import re
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest
import requests

from cli.setup.sizing import room_here

NO_APP = {"GH_APP_ID": None, "GH_APP_PRIVATE_KEY_B64": None}
LEAST = {
    "metadata": "read",
    "actions": "read",
    "checks": "write",
    "issues": "write",
    "pull_requests": "write",
    "statuses": "read",
}


def browse(url):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(url, allow_redirects=False, timeout=60)


def start(world, *args, **env):
    process = world.start("setup", *args, stdin=subprocess.PIPE, **NO_APP, **env)
    return process, said(process, r"http://127\S+")


def said(process, pattern):
    return next(found[0] for line in process.stderr if (found := re.search(pattern, line)))


def confirm(world, page, owner="acme"):
    """What GitHub does with the form: its target, and the address that the browser ends on."""
    action, manifest = (html.unescape(x) for x in re.findall(r'(?:action|value)="(.*?)"', page))
    manifest, (target, state) = json.loads(manifest), action.split("?")
    code = world.hub.confirm_manifest(manifest, owner)
    return target, f"{manifest['redirect_url']}?code={code}&{state}"


def test_from_nothing_to_a_passing_check_on_an_enterprise_server(make_world):
    world = make_world(prefix="/api/v3", tls=True)
    world.env["SSL_CERT_FILE"] = world.hub.ca_file
    browser, opened = world.folder / "browser", world.folder / "opened"
    browser.write_text(f'#!/bin/sh\necho "$1" > {opened}\n')
    browser.chmod(0o755)
    process, url = start(world, "--org", "acme", "--no-push", "--name", '"><b>', BROWSER=browser)
    page = browse(url).text
    target, back = confirm(world, page)
    assert target == f"{world.hub.origin}/organizations/acme/settings/apps/new"
    assert "<b>" not in page
    for wrong in (url.partition("?")[0], back.partition("&")[0], back + "é"):
        assert browse(wrong).status_code == 403
    assert world.hub.requests == []

    reply, result = browse(back), world.finish(process)
    file = world.cwd / "agents.env"
    values = dict(line.split("=", 1) for line in file.read_text().splitlines())
    assert (result.code, opened.read_text().strip()) == (0, url)
    calls = re.search(r"CONCURRENT_CALLS=([1-8]), .* memory.* is \d+ MiB", result.out)[1]
    assert values == {**world.hub.env(), "REPO": "acme/shop", "CONCURRENT_CALLS": calls}
    assert file.stat().st_mode & 0o777 == 0o600
    assert reply.headers["Location"].endswith("/apps/tick-agents/installations/new")
    assert reply.headers["Location"] in result.out
    assert "kubectl create secret generic agents --from-env-file=agents.env" in result.out
    assert "Authorization" not in world.hub.requests[0].headers
    assert not re.search(r"[\w+/]{40}|sandbox-secret|warning", result.out + result.err)
    assert world.hub.permissions == {**LEAST, "contents": "read"}
    checked = world.agent("check", "--env-file", file, **dict.fromkeys(values))
    assert checked.code == 0, checked


def test_a_browser_elsewhere_and_a_file_that_appears_meanwhile(world, cluster):
    process, _ = start(world, "--no-browser", "--repo", "acme/*", "--repo", "acme/shop")
    page = base64.b64decode(said(process, r"(?<=base64,)\S+")).decode()
    target, back = confirm(world, page, owner="maintainer")
    (world.cwd / "agents.env").write_text("theirs")
    result = world.finish(process, f"{back}0\n{back}\n")
    (spare,) = world.cwd.glob("agents-*.env")
    assert (result.code, target) == (0, f"{world.hub.url}/settings/apps/new")
    assert "not the address of this run" in result.err
    assert "belongs to maintainer" in result.err
    assert (world.cwd / "agents.env").read_text() == "theirs"
    assert f"--from-env-file={spare.name}" in result.out
    made = cluster.kubectl(
        *("create", "secret", "generic", "agents", f"--from-env-file={spare}"),
        *("--dry-run=client", "--output=json"),
    )
    data = json.loads(getattr(made, "stdout", made))["data"]
    values = {name: base64.b64decode(value).decode() for name, value in data.items()}
    assert 1 <= int(values.pop("CONCURRENT_CALLS")) <= 8
    assert values == {**world.hub.env(), "REPO": "acme/*,acme/shop"}


def test_the_key_outlives_an_outage_and_a_signal(world):
    process, url = start(world)
    _, back = confirm(world, browse(url).text)
    world.hub.fault("POST", "conversions", 502)
    assert browse(back).status_code == 500
    result = world.finish(process)
    assert (result.code, list(world.cwd.iterdir())) == (1, [])
    assert "--code" in result.err

    world.hub.fault("POST", "conversions", None, when="after", call=lambda: process.terminate())
    process = world.start("setup", "--code", back)
    assert world.finish(process).code == 0
    assert world.hub.env()["GH_APP_PRIVATE_KEY_B64"] in (world.cwd / "agents.env").read_text()
    spent = world.agent("setup", "--code", back, "--output", "other.env")
    assert (spent.code, "works once" in spent.err) == (2, True)
    assert not (world.cwd / "other.env").exists()


def test_nothing_is_begun_that_could_not_be_finished(world):
    (world.cwd / "old.env").write_text("key")
    (world.cwd / "link.env").symlink_to("nowhere")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for args, words in [
            (("--output", "old.env"), "exists"),
            (("--output", "link.env"), "exists"),
            (("--output", "no/folder.env"), "cannot be written"),
            (("--org", "acme/shop"), "login alone"),
            (("--code", "http://127.0.0.1/?state=1"), "holds no code"),
            (("--port", taken.getsockname()[1]), "--port"),
        ]:
            result = world.agent("setup", *args)
            assert (result.code, words in result.err, ", open " in result.err) == (2, True, False)
    process, _ = start(world)
    process.send_signal(signal.SIGTERM)
    process.wait(60)  # with stdin still open
    assert world.finish(process).code == 1
    assert sorted(path.name for path in world.cwd.iterdir()) == ["link.env", "old.env"]
    assert ((world.cwd / "old.env").read_text(), world.hub.requests) == ("key", [])


@pytest.mark.parametrize(
    ("api", "web"),
    [(None, "https://github.com"), ("https://api.acme.ghe.example", "https://acme.ghe.example")],
)
def test_print_gives_just_the_manifest(world, api, web):
    manifest = world.agent("setup", "--print", GITHUB_API_URL=api, REPO=None, **NO_APP).json
    assert manifest["default_permissions"] == {**LEAST, "contents": "write"}
    assert (manifest["url"], manifest["public"], manifest["default_events"]) == (web, False, [])
    assert "hook_attributes" not in manifest
    assert list(world.cwd.iterdir()) == []


def test_the_operators_number_of_calls_is_kept(world):
    process, url = start(world, CONCURRENT_CALLS=" 20 ")
    browse(confirm(world, browse(url).text)[1])
    assert "CONCURRENT_CALLS=20, " in world.finish(process).out
    assert "CONCURRENT_CALLS=20\n" in (world.cwd / "agents.env").read_text()


@pytest.mark.parametrize(
    ("groups", "limits", "temp", "calls"),
    [
        ("0::/", {"memory.max": 768 << 20}, "ext4", 3),
        ("0::/", {"memory.max": 768 << 20}, "tmpfs", 1),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": 640 << 20}, "ext4", 2),
        ("5:cpu:/\n4:memory:/docker/1", {"memory/memory.limit_in_bytes": 64 << 20}, "ext4", 1),
    ],
)
def test_calls_fit_a_containers_limit(tmp_path, groups, limits, temp, calls):
    mounts = f"none / tmpfs rw 0 0\nnone {Path(tempfile.gettempdir()).resolve()} {temp} rw 0 0\n"
    files = {"proc/self/cgroup": groups, "proc/self/mounts": mounts}
    assert room_here(tmp_path).size == psutil.virtual_memory().total // 2
    for name, text in (files | {f"sys/fs/cgroup/{n}": text for n, text in limits.items()}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}".strip() + "\n")
    room = room_here(tmp_path)
    assert (room.calls, room.meaning) == (calls, "this container's memory limit")
