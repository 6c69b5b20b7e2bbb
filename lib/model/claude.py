"""Headless Claude Code, confined to the dossier."""

import json
import os
import re
import selectors
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from lib.environment import home_expanded
from lib.model.claude_events import VERSION_FIX, Transcript
from lib.model.interface import EDITING, Crashed, Misconfigured, NotSetUp, Question, Reply
from lib.operating.lines import Line, attempt, ok, problem, unknown
from lib.process import Child, child
from lib.settings import DEFAULT_MODEL, MODEL_CREDENTIALS, Settings
from lib.text.plain import ending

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
_TESTED = "2.1.358"
_KINDS = {"sk-ant-oat": "CLAUDE_CODE_OAUTH_TOKEN", "sk-ant-api": "ANTHROPIC_API_KEY"}
_START_SECONDS = 60
_POLL_SECONDS = 0.25
_EXIT_SECONDS = 2


class ClaudeCode:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def check(self, name: str) -> None:
        self._binary()
        self._credential()

    def inspect(self) -> Iterator[Line]:
        yield from attempt("model program", self._inspect_program())
        yield from attempt("model credential", self._inspect_credential())

    def ask(self, question: Question) -> Reply:
        binary = self._binary()
        with TemporaryDirectory(prefix="agent-claude-", ignore_cleanup_errors=True) as name:
            home = Path(name)
            (home / "prompt").write_text(question.prompt, encoding="utf-8")
            (home / "rules").write_text(question.rules, encoding="utf-8")
            argv = _argv(binary, question, home)
            env = {**self._env(binary, home), **self._settings.model.claude_env}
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
                    raise _would_not_start(argv[0], error) from None
                exit_code = _follow(claude, transcript, question)
            return transcript.reply(exit_code, (home / "stderr").read_text(errors="replace"))

    def _env(self, binary: Path, home: Path) -> dict[str, str]:
        return {
            **_ENV,
            **self._settings.network.child_env,
            "PATH": f"{binary.parent}:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(home),
            "TMPDIR": str(home),
        }

    def _credential(self) -> str:
        """The variable that counts. A program named by CLAUDE_BIN may bring its own instead."""
        model = self._settings.model
        names = [name for name in MODEL_CREDENTIALS if name in model.claude_env]
        if not names and not model.claude_bin:
            raise NotSetUp(
                "No model credential is set. Run `claude setup-token` and set "
                "CLAUDE_CODE_OAUTH_TOKEN to what it prints, or set ANTHROPIC_API_KEY."
            )
        return min(names, default="")  # the API key wins

    def _inspect_credential(self) -> Iterator[Line]:
        name, variable = "model credential", self._credential()
        if not variable:
            yield unknown(name, "None is set, so the program in CLAUDE_BIN must bring its own.")
            return
        value = self._settings.model.claude_env[variable]
        right = next((n for start, n in _KINDS.items() if value.startswith(start)), variable)
        if right == variable:
            yield ok(name, f"{variable} is set; only a call shows whether it is accepted")
        else:
            yield problem(
                name, f"{variable} holds the other kind of credential. Move it to {right}."
            )

    def _inspect_program(self) -> Iterator[Line]:
        """With no prompt and no credential, Claude Code reads its flags and stops."""
        binary = self._binary()
        with TemporaryDirectory(prefix="agent-claude-", ignore_cleanup_errors=True) as name:
            home = Path(name)
            said = self._output([str(binary), "--version"], home)
            if not (version := re.search(r"(\d\S*) \(Claude Code\)", said)):
                raise Misconfigured(f"{binary} is not Claude Code ({said}). {VERSION_FIX}")
            other = f"; the tested version is {_TESTED}" * (version[1] != _TESTED)
            yield ok("model program", f"Claude Code {version[1]} at {binary}{other}")
            (home / "rules").touch()
            schema = {"type": "object"}
            question = Question("", DEFAULT_MODEL, "", "", schema, home, EDITING, 0, print, idle=1)
            said = self._output(_argv(binary, question, home), home)
        if "Input must be provided" in said:
            yield ok("model flags", "it takes every flag that confines it")
        else:
            yield problem("model flags", f"Claude Code would not start ({said}). {VERSION_FIX}")

    def _output(self, argv: list[str], home: Path) -> str:
        env = self._env(Path(argv[0]), home)
        if url := self._settings.model.claude_env.get("ANTHROPIC_BASE_URL"):
            env["ANTHROPIC_BASE_URL"] = url
        with (home / "said").open("w+", errors="replace") as said:
            streams = {"stdin": subprocess.DEVNULL, "stdout": said, "stderr": said}
            try:
                with child(argv, cwd=home, env=env, **streams) as claude:
                    claude.process.wait(_START_SECONDS)
            except OSError as error:
                raise _would_not_start(argv[0], error) from None
            except subprocess.TimeoutExpired:
                raise Crashed(f"{argv[0]} did not answer in {_START_SECONDS} s.") from None
            said.seek(0)
            return ending(said.read().strip(), 300)

    def _binary(self) -> Path:
        named = self._settings.model.claude_bin
        wanted = str(home_expanded(named)) if named.startswith("~") else named or "claude"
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


def _argv(binary: Path, question: Question, home: Path) -> list[str]:
    argv = [str(binary), *_FLAGS, "--model", question.model]
    argv += ["--tools", ",".join(question.tools)]
    argv += ["--max-turns", str(question.most_turns)]
    if question.edits:  # the rule binds Write too
        argv += ["--allowedTools", "Edit(./repo/**)"]
    if question.idle:  # or a long reply would look like silence
        argv.append("--include-partial-messages")
    argv += ["--json-schema", json.dumps(question.schema)]
    return [*argv, "--append-system-prompt-file", str(home / "rules")]


def _would_not_start(binary: str, error: OSError) -> Misconfigured:
    return Misconfigured(f"{binary} would not start ({error.strerror}). {VERSION_FIX}")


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
