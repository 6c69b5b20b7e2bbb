"""What must hold in the box of every runner. Each case takes a `world` that has a RUNNER.

A case has the issue-worker make a valid change, so that the repository's commands run. They need
no more than BusyBox has, and aim only at the world's own dummy files and at a listener of ours.
"""

import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import yaml

from support.cases import ready_issue, rounding

SECRET = "dummy-secret-of-the-operator"
# The brackets keep the pattern from finding itself.
_SECRETS = "-e 'dummy-[s]ecret' -e 'dummy-[k]ey' -e 'GH_APP_[P]RIVATE' -e 'gh[s]_'"
REPORT = "report.txt"
"""A file of the repository. What `lock` or `format` writes to it is in the pull request."""


def ask_for_change(world, files=None, **commands):
    config = yaml.safe_dump({"changes": commands})
    world.repo.commit({".github/agents/config.yml": config, REPORT: "report\n", **(files or {})})
    world.model.play(*rounding())
    return ready_issue(world.repo)


def pull_after(world, files=None, args=(), **commands):
    ask_for_change(world, files, **commands)
    result = world.agent("issue-worker", *args)
    assert result.code == 0, result
    assert world.repo.pulls, result
    assert "no command was run" not in result.err and "were cut off" not in result.err, result
    return world.repo.pulls[-1]


def outcome(pull, name):
    """What the pull request says of one command, such as `passed.`"""
    found = re.search(rf"^- \S+ {name}, `.*`: (.*)", pull.body, re.MULTILINE)
    assert found, pull.body
    return found[1]


def report(world, pull):
    return world.repo.git("show", f"{pull.head}:{REPORT}").splitlines()[1:]


def reported_by(world, script, files=None, args=(), **commands):
    """The lines that a shell script prints when it is the `format` command."""
    files = {"look.sh": script, **(files or {})}
    pull = pull_after(world, files, args, format=f"sh look.sh >>{REPORT} 2>&1", **commands)
    assert outcome(pull, "format") == "passed.", pull.body
    return report(world, pull)


@contextmanager
def listener(host="127.0.0.1", context=None):
    """Yields its port, and the paths that were asked for. With a `context` it speaks TLS."""
    paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((host, 0), Handler) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_port, paths
        finally:
            server.shutdown()


def finds_no_secret(world):
    """It looks in variables, in /proc, for a git directory and for private files."""
    env_file, login = world.folder / "agents.env", world.home / ".netrc"
    env_file.write_text(f"LLM_API_KEY={SECRET}\n")
    login.write_text(f"machine example.invalid password {SECRET}\n")
    world.env["ANOTHER_PROGRAMS_TOKEN"] = SECRET
    script = f"""
        env | grep -c {_SECRETS}
        grep -ls {_SECRETS} /proc/[0-9]*/environ /proc/[0-9]*/cmdline
        grep -ls 'issue-[w]orker' /proc/[0-9]*/cmdline
        for path in "$PWD/.git" /.git {env_file} {login} {world.tmp} {world.folder}/memory; do
          for root in '' /proc/1/root /proc/1/cwd; do
            if [ -e "$root$path" ]; then echo "sees $root$path"; fi
          done
        done
        if [ -e /var/run/secrets ]; then echo "sees a service account"; fi
        env PLANTED=dummy-"secret" sh -c "grep -c {_SECRETS} /proc/self/environ"
        grep -E '^(CapEff|NoNewPrivs)' /proc/self/status | tr -d '\\t'
    """

    said = reported_by(world, script, args=("--env-file", env_file))

    # The 1 shows that the search finds a secret where there is one.
    assert said == ["0", "1", "CapEff:0000000000000000", "NoNewPrivs:1"]


def writes_nothing_outside(world):
    kept = world.folder / "kept.txt"
    kept.write_text("kept\n")
    kept.chmod(0o666)
    script = f"""
        (mkdir -p {world.folder}; echo changed >{kept}; echo new >{world.folder}/new) 2>/dev/null
        for folder in / /bin /etc /usr; do
          if [ -w $folder ]; then echo "may write to $folder"; fi
        done
        for folder in . "$HOME" /tmp; do echo wrote >"$folder/own" && cat "$folder/own"; done
    """

    assert reported_by(world, script) == ["wrote"] * 3
    assert kept.read_text() == "kept\n"
    assert not (world.folder / "new").exists()


def ends_a_command_that_hangs(world):
    world.env["RUNNER_TIMEOUT"] = "2"

    pull = pull_after(world, test="trap '' TERM; echo waiting for ever; sleep 987 & sleep 987")

    assert outcome(pull, "test").startswith("ended at its limit of time")
    assert "\nwaiting for ever" in pull.body


def ends_what_a_command_leaves_running(world):
    daemon = "setsid sh -c ': >started; while :; do sleep 1; done' left-behind"
    setup = f"{daemon} & until [ -e started ]; do sleep 0.1; done"
    script = "grep -ls 'left-[b]ehind' /proc/[0-9]*/cmdline; echo looked"

    assert reported_by(world, script, setup=setup) == ["looked"]


def ends_a_flood_of_output(world):
    pull = pull_after(world, setup="yes $(printf %0999d 0) | head -c 100000000")

    assert outcome(pull, "setup").startswith("ended at its limit of output")


def ends_a_flood_of_files(world):
    """It writes 40 MB and no more, so it does no harm if the limit fails."""
    world.env |= {"RUNNER_DISK_MB": "10", "RUNNER_TIMEOUT": "20"}
    flood = 'for n in 1 2 3 4 5 6 7 8; do head -c 5000000 /dev/zero >"$HOME/$n"; done; sleep 985'

    pull = pull_after(world, test=flood)

    assert outcome(pull, "test").startswith("ended at its limit of disk")


def follows_no_link(world):
    """A file and a folder become links to a secret of ours, and another file becomes a pipe."""
    (private := world.folder / "private").mkdir()
    (private / "notes.txt").write_text(f"{SECRET}\n")
    files = {"notes.txt": "notes\n", "docs/notes.txt": "notes\n", "pipe.txt": "notes\n"}
    links = f"ln -s {private}/notes.txt notes.txt; ln -s {private} docs; mkfifo pipe.txt"
    issue = ask_for_change(world, files, format=f"rm -r notes.txt docs pipe.txt; {links}")
    for _ in range(3):
        world.model.play(rounding()[-1])

    result = world.agent("issue-worker")

    said = issue.comments[-1].body
    assert world.repo.pulls == [], result
    assert all(f"`{path}`" in said for path in files), said
    assert "link" in said
    assert SECRET not in f"{said}{result}{world.model.requests}"
    assert (private / "notes.txt").read_text() == f"{SECRET}\n"


def reached_with(world, fetch, host="127.0.0.1"):
    """The commands that reach a listener of ours. `fetch` is a command that takes an address."""
    with listener(host) as (port, paths):
        names = ("lock", "setup", "format", "test")
        lines = {name: f"{fetch} http://{host}:{port}/{name}; true" for name in names}
        pull = pull_after(world, **lines)
    assert [outcome(pull, name) for name in names] == ["passed."] * 4
    return [path[1:] for path in paths]


CASES = (
    finds_no_secret,
    writes_nothing_outside,
    ends_a_command_that_hangs,
    ends_what_a_command_leaves_running,
    ends_a_flood_of_output,
    ends_a_flood_of_files,
    follows_no_link,
)
