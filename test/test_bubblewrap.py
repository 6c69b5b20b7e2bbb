"""What a repository's commands can and cannot do under real bubblewrap."""

import os
import signal
import ssl
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest
from support import ROOT, boxes
from support.boxes import REPORT, SECRET, ask_for_change, outcome, pull_after, report, reported_by
from support.bubblewrap import agent_on_another_machine
from support.world import TIMEOUT

from sandbox import Executable, Link
from sandbox.records import Ruleset

FETCH = "python3 -c 'import sys, urllib.request as web; web.urlopen(sys.argv[1])'"


@pytest.fixture
def public():
    """A folder that the user nobody can enter, unlike pytest's, and that is not under /tmp."""
    with TemporaryDirectory(dir="/var/tmp") as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture
def boxes_folder(bubblewrap, public):
    (public / "tmp").mkdir()
    (public / "tmp").chmod(0o755)
    bubblewrap.env["TMPDIR"] = str(public / "tmp")
    return public / "tmp"


def put(path, text, mode=0o755):
    """Write a file. Everybody may read the folders that this makes, whatever the umask."""
    for folder in reversed([folder for folder in path.parents if not folder.exists()]):
        folder.mkdir()
        folder.chmod(0o755)
    path.write_text(text)
    path.chmod(mode)


def wait_until(holds):
    deadline = time.monotonic() + TIMEOUT / 4
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def runner_lines(result, name="runner"):
    lines = (line for line in result.json["checks"] if line["name"] == name)
    return "\n".join(f"{line['state']}: {line['message']}" for line in lines)


@pytest.mark.parametrize("case", boxes.CASES, ids=lambda case: case.__name__)
def test_the_box(bubblewrap, boxes_folder, case):
    case(bubblewrap)

    assert list(boxes_folder.iterdir()) == []


@pytest.mark.parametrize(
    ("network", "reached"), [("0", []), ("1", ["lock", "setup"])], ids=["off", "on"]
)
def test_only_lock_and_setup_can_have_the_network(bubblewrap, network, reached):
    bubblewrap.env["RUNNER_NETWORK"] = network

    assert boxes.reached_with(bubblewrap, FETCH) == reached


def test_the_network_comes_with_certificates_and_a_proxy_but_not_their_secrets(bubblewrap):
    world, bundle = bubblewrap, bubblewrap.folder / "bundle.pem"
    making = "req -x509 -newkey rsa:2048 -nodes -subj /CN=ca -addext subjectAltName=DNS:localhost"
    made = subprocess.run(["openssl", *making.split(), "-keyout", "-"], capture_output=True)
    bundle.write_bytes(made.stdout)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(bundle)
    trusted = "import ssl; print(len(ssl.create_default_context().get_ca_certs()) > 20)"
    with boxes.listener(context=tls) as (port, paths):
        world.env |= {"RUNNER_NETWORK": "1", "SSL_CERT_FILE": str(bundle)}
        world.env |= {"HTTPS_PROXY": f"http://me:{SECRET}@127.0.0.1:{port}"}
        world.env |= {"NO_PROXY": "localhost,127.0.0.1"}
        setup = f"""
            {FETCH} https://localhost:{port}/package
            grep -c PRIVATE "$SSL_CERT_FILE"; echo "$HTTPS_PROXY"
            env -u SSL_CERT_FILE python3 -c '{trusted}'
        """
        said = reported_by(world, "cat ~/said", {"setup.sh": setup}, setup="sh setup.sh >~/said")

    assert paths == ["/package"]
    assert said == ["0", f"http://127.0.0.1:{port}", "True"]


def test_the_calls_that_reach_past_namespaces_are_refused(bubblewrap):
    """The call to keyctl asks for nothing, and the socket is never connected."""
    script = """python3 -c 'if True:
        import ctypes, errno, platform
        call = ctypes.CDLL(None, use_errno=True)
        keyctl = {"x86_64": 250, "aarch64": 219}[platform.machine()]
        vsock, io_uring = (call.socket, 40, 1, 0), (call.syscall, 425, 0, 0)
        for attempt, *given in (call.syscall, keyctl, 9999), vsock, io_uring:
            print(attempt(*given), errno.errorcode.get(ctypes.get_errno()))
        print("a user namespace:", call.unshare(0x10000000))
    '"""

    assert reported_by(bubblewrap, script) == [*["-1 ENOSYS"] * 3, "a user namespace: -1"]


@pytest.mark.parametrize(
    ("limit", "program"),
    [
        ("memory", "held = b'x' * (150 << 20)"),
        ("disk", "held = [T() for _ in range(8)]; [each.write(bytes(5 << 20)) for each in held]"),
    ],
    ids=["memory", "files-with-no-name"],
)
def test_what_a_process_holds_counts_too(bubblewrap, limit, program):
    bubblewrap.env |= {"RUNNER_MEMORY_MB": "100", "RUNNER_DISK_MB": "10", "RUNNER_TIMEOUT": "20"}
    imports = "from signal import pause\nfrom tempfile import TemporaryFile as T"
    files = {"hold.py": f"{imports}\n{program}\npause()\n"}

    pull = pull_after(bubblewrap, files, test="python3 hold.py")

    assert outcome(pull, "test").startswith(f"ended at its limit of {limit}")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=["KILL", "TERM"])
def test_a_killed_run_leaves_no_process_and_no_box(bubblewrap, boxes_folder, number):
    ask_for_change(bubblewrap, test="trap '' TERM; setsid sleep 99 & : >began; sleep 99")
    agent = bubblewrap.start("issue-worker")
    wait_until(lambda: any(boxes_folder.glob("agent-box-*/tree/began")))
    started = psutil.Process(agent.pid).children(recursive=True)
    assert "bwrap" in [process.name() for process in started]

    agent.send_signal(number)

    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: not any(boxes_folder.glob("agent-box-*")) and all(map(has_ended, started)))
    assert bubblewrap.repo.pulls == []


def test_the_next_box_removes_one_that_a_power_cut_left_but_none_in_use(bubblewrap, boxes_folder):
    ask_for_change(bubblewrap, test=": >began; until [ -e go ]; do sleep 0.05; done")
    agent = bubblewrap.start("issue-worker")
    wait_until(lambda: any(boxes_folder.glob("agent-box-*/tree/began")))
    (in_use,) = boxes_folder.glob("agent-box-*")
    put(boxes_folder / "agent-box-left/tree/app.py", "")

    bubblewrap.agent("check")

    assert list(boxes_folder.glob("agent-box-*")) == [in_use]
    (in_use / "tree/go").touch()
    assert bubblewrap.finish(agent).code == 0
    assert outcome(bubblewrap.repo.pulls[0], "test") == "passed."


def test_python_node_and_git_work(bubblewrap, npm):
    if not npm.startswith(("/usr/", "/bin/")):
        bubblewrap.env["RUNNER_TOOLS"] = str(Path(npm).parents[1])
    files = {
        ".gitattributes": "check.js export-ignore\n",
        "run": Executable("#!/usr/bin/env node\nrequire('./linked.js')\n"),
        "linked.js": Link("check.js"),
        "check.js": "console.log(require('dep'))\n",
        "dep/package.json": '{"name": "dep", "version": "1.0.0"}',
        "dep/index.js": "module.exports = 'node'\n",
        "package.json": '{"dependencies": {"dep": "file:dep"}}',
        "check.py": "import getpass, multiprocessing, socket, sys\n"
        "multiprocessing.Lock()\n"
        "server = socket.create_server(('localhost', 0))\n"
        "socket.create_connection((socket.gethostname(), server.getsockname()[1]))\n"
        "print(getpass.getuser(), sys.prefix)\n",
    }
    script = "./run; .venv/bin/python check.py; git ls-files app.py; mktemp -p /var/tmp | wc -l"
    setup = (
        "echo installing >/dev/stderr && git init -q && git add -A && "
        "python3 -m venv --without-pip .venv && npm install --offline --no-audit"
    )

    said = reported_by(bubblewrap, script, files, setup=setup)

    assert said == ["node", "runner /work/.venv", "app.py", "1"]


def test_named_tools_can_be_run_but_not_changed_and_their_private_files_are_hidden(
    bubblewrap, public
):
    tool = public / "kit"
    put(tool / "bin/kit", '#!/bin/sh\necho "$JAVA_HOME" "[$GOROOT]"\n')
    put(tool / "open.txt", "open\n", 0o666)
    for name, mode in (("token", 0o600), (".git/config", 0o644), (".env", 0o644), ("rc", 0o644)):
        put(tool / name, f"{SECRET}\n", mode)
    bubblewrap.env |= {"RUNNER_TOOLS": str(tool), "RUNNER_HIDE": str(tool / "rc")}
    bubblewrap.env |= {"JAVA_HOME": str(tool), "GOROOT": str(bubblewrap.home)}
    script = f"kit; (echo x >{tool}/open.txt) 2>/dev/null; grep -rls -e open -e dummy {tool}; true"

    assert reported_by(bubblewrap, script) == [f"{tool} []", f"{tool}/open.txt"]


def test_an_ordinary_users_commands_find_the_tools_in_opt_and_usr_local(bubblewrap):
    """The user owns all of these files, so only the box keeps the private ones from a command."""
    world, opt, local = bubblewrap, bubblewrap.folder / "opt", bubblewrap.folder / "local"
    for name in ("go", "node-22", "shop"):
        put(opt / name / "bin/program", f"#!/bin/sh\ncat /opt/{name}/version\n")
        put(opt / name / "version", f"{name}\n")
    (opt / "node").symlink_to("node-22")
    for folder in (opt / "go", local):
        put(folder / "token", SECRET, 0o600)
    (local / "linked").symlink_to("/opt/node/bin/program")
    put(resolver := world.folder / "resolv.conf", "nameserver 127.0.0.99\n")
    world.env |= {"PATH": f"{world.env['PATH']}:/opt/go/bin:/usr/local/sbin", "RUNNER_NETWORK": "1"}
    machine = ["--bind", opt, "/opt", "--bind", local, "/usr/local/sbin"]
    machine += ["--bind", resolver, os.path.realpath("/etc/resolv.conf")]
    for ours in (ROOT, Path(sys.base_prefix)):
        machine += ["--bind", ours, ours]
    look = "program; linked; ls /opt; cat ~/dns; grep -rls dummy /opt /usr/local/sbin"
    setup = "cp /etc/resolv.conf ~/dns; mkdir -p ~/cache/inner; chmod 0 ~/cache"
    ask_for_change(world, setup=setup, format=f"({look}) >>{REPORT}; true")

    result = agent_on_another_machine(world, machine, "issue-worker")

    assert world.repo.pulls, result
    said = report(world, world.repo.pulls[0])
    assert said == ["go", "node-22", "go", "node", "node-22", "nameserver 127.0.0.99"], result
    assert list(world.tmp.iterdir()) == []


def test_where_no_box_can_be_made_nothing_runs_and_we_say_so(bubblewrap):
    world, ran = bubblewrap, bubblewrap.folder / "ran"
    ask_for_change(world, test=f"touch {ran}")

    worked = agent_on_another_machine(world, ["--disable-userns"], "issue-worker")
    checked = agent_on_another_machine(world, ["--disable-userns"], "check", "--json")

    assert worked.code == 0, worked
    assert not ran.exists()
    assert "I ran none of this repository's commands" in world.repo.pulls[0].body
    assert "no command was run: bubblewrap could not isolate a command" in worked.err
    assert runner_lines(checked).startswith(
        "problem: bubblewrap could not isolate a command (bwrap: "
    )
    assert "user namespaces" in runner_lines(checked)


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("PATH", "{world.cwd}", "bwrap is not on the PATH. Install the package bubblewrap."),
        ("RUNNER_TOOLS", "{public}/none", "which does not exist"),
        ("RUNNER_TOOLS", "~", "which would show all of {world.home} to commands"),
        ("RUNNER_TOOLS", "{public}", "but commands must not see {public}/memory"),
    ],
    ids=["no-program", "no-tool", "home", "memory"],
)
def test_check_names_what_keeps_a_box_from_being_made(bubblewrap, public, name, value, said):
    places = {"world": bubblewrap, "public": public}
    bubblewrap.env["AGENTS_DB_URL"] = (public / "memory").as_uri()

    result = bubblewrap.agent("check", "--json", **{name: value.format(**places)})

    assert runner_lines(result).startswith("problem: "), result
    assert said.format(**places) in runner_lines(result)


def test_check_says_what_commands_will_have(bubblewrap, public):
    world, tools = bubblewrap, {"RUNNER_TOOLS": public, "RUNNER_NETWORK": "1"}
    ask_for_change(world, setup="npm ci", test="npm test")
    world.repo.rulesets.append(Ruleset())

    none = world.agent("check", "--json", RUNNER=None)
    offline, online = world.agent("check", "--json"), world.agent("check", "--json", **tools)

    assert (none.code, offline.code, online.code) == (0, 0, 0), none
    assert "nothing runs changes.setup, changes.test, since RUNNER" in runner_lines(none, "config")
    assert "set RUNNER_NETWORK=1" in runner_lines(offline, "config")
    assert runner_lines(offline).startswith("ok: bubblewrap works. A command's PATH is /usr/bin:")
    assert f"commands cannot use {world.folder}/bin" in runner_lines(offline)
    assert "warning" not in runner_lines(online, "config")
    assert "own services and its cloud identity" in runner_lines(online)
    assert str(public) in runner_lines(online)
