"""Headless Claude Code, confined to the dossier."""

import json
import os
import selectors
import shutil
import subprocess
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from lib.model.claude_events import VERSION_FIX, Transcript
from lib.model.interface import Misconfigured, NotSetUp, Question, Reply
from lib.process import Child, child
from lib.settings import MODEL_CREDENTIALS, Settings

_FLAGS = (
    "-p",
    "--restricted",
    "--strict-mcp-config",
    "--disable-slash-commands",
    "--no-session-persistence",
    "--verbose",
    *("--output-format", "stream-json"),
    *("--permission-mode", "dontAsk"),
    *("--disallowedTools", "Read(**/.git/**)"),
)
_ENV = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1",
    "CLAUDE_CODE_MAX_RETRIES": "3",  # the default of 10 spends three minutes on a wrong key
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_TELEMETRY": "1",
}
_POLL_SECONDS = 0.25
_EXIT_SECONDS = 2


class ClaudeCode:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def check(self) -> None:
        self._binary()
        model = self._settings.model
        # A program named by CLAUDE_BIN may bring a credential of its own.
        if not model.claude_bin and model.claude_env.keys().isdisjoint(MODEL_CREDENTIALS):
            raise NotSetUp(
                "No model credential is set. Run `claude setup-token` and set "
                "CLAUDE_CODE_OAUTH_TOKEN to what it prints, or set ANTHROPIC_API_KEY."
            )

    def ask(self, question: Question) -> Reply:
        binary = self._binary()
        with TemporaryDirectory(prefix="agent-claude-", ignore_cleanup_errors=True) as name:
            home = Path(name)
            (home / "prompt").write_text(question.prompt, encoding="utf-8")
            (home / "rules").write_text(question.rules, encoding="utf-8")
            argv = [str(binary), *_FLAGS, "--model", question.model]
            argv += ["--tools", ",".join(question.tools)]
            argv += ["--max-turns", str(question.most_turns)]
            if question.edits:  # the rule binds Write too
                argv += ["--allowedTools", "Edit(./repo/**)"]
            if question.idle:  # or a long reply would look like silence
                argv.append("--include-partial-messages")
            argv += ["--json-schema", json.dumps(question.schema)]
            argv += ["--append-system-prompt-file", str(home / "rules")]
            env = {
                **_ENV,
                **self._settings.network.child_env,
                **self._settings.model.claude_env,
                "PATH": f"{binary.parent}:/usr/local/bin:/usr/bin:/bin",
                "HOME": name,
                "TMPDIR": name,
            }
            transcript = Transcript(question)
            with ExitStack() as stack:
                streams = {
                    "stdin": stack.enter_context((home / "prompt").open("rb")),
                    "stdout": subprocess.PIPE,
                    "stderr": stack.enter_context((home / "stderr").open("wb")),
                }
                try:
                    claude = stack.enter_context(
                        child(argv, cwd=question.folder, env=env, **streams)
                    )
                except OSError as error:
                    raise Misconfigured(
                        f"{binary} would not start ({error.strerror}). {VERSION_FIX}"
                    ) from None
                exit_code = _follow(claude, transcript, question)
            return transcript.reply(exit_code, (home / "stderr").read_text(errors="replace"))

    def _binary(self) -> Path:
        named = self._settings.model.claude_bin
        wanted = str(Path(named).expanduser()) if named.startswith("~") else named or "claude"
        if found := shutil.which(wanted, path=self._settings.path):
            return Path(found).absolute()
        if named:
            raise NotSetUp(f"CLAUDE_BIN names {named}, which is no program. Correct or unset it.")
        package = find_spec("claude_agent_sdk")
        bundled = package and package.origin and Path(package.origin).parent / "_bundled/claude"
        if bundled and bundled.is_file():  # on some platforms the package comes without it
            return bundled
        raise NotSetUp(
            'Claude Code is not installed. Run pip install ".[claude]" in this project\'s '
            "checkout, or put `claude` on the PATH."
        )


def _follow(claude: Child, transcript: Transcript, question: Question) -> int | None:
    """Read until the result or the time limit. The exit code is None if it is still running."""
    assert claude.process.stdout
    pipe = claude.process.stdout.fileno()
    with selectors.DefaultSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        while not transcript.result and not transcript.overdue:
            question.progress(f"{transcript.seconds:.0f} s, {transcript.activity}")
            claude.note_descendants()
            gone = claude.process.poll() is not None  # first, or its last words could go unread
            if selector.select(_POLL_SECONDS):
                if not (data := os.read(pipe, 1 << 20)):
                    break
                transcript.feed(data)
            elif gone:  # a child of it holds the pipe open
                break
    claude.note_descendants()
    with suppress(subprocess.TimeoutExpired):
        claude.process.wait(0 if transcript.overdue else _EXIT_SECONDS)
    return claude.process.poll()
