"""Find the Claude Code program, and build the command line that confines it."""

import json
import re
import shutil
import subprocess
from collections.abc import Iterator
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from lib.base.check_lines import CheckLine, ok, problem
from lib.base.environment import home_expanded
from lib.base.process import child
from lib.base.text import ending
from lib.config.models import DEFAULT_MODEL
from lib.config.settings import Settings
from lib.model.interface import EDITING, Crashed, Misconfigured, NotSetUp, Question

VERSION_FIX = 'Set CLAUDE_BIN to the pinned version, or unset it and run pip install ".[claude]".'
_TESTED = "2.1.358"
_FLAGS = (
    "-p",
    "--restricted",
    "--strict-mcp-config",
    "--disable-slash-commands",
    "--no-session-persistence",
    "--verbose",
    # Without this we would miss half a reply, and take a long reply for silence.
    "--include-partial-messages",
    *("--output-format", "stream-json"),
    *("--permission-mode", "dontAsk"),
    *("--disallowedTools", "Read(**/.git/**)"),
)
_ENV = {
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_TELEMETRY": "1",
}
_START_SECONDS = 60
_WANTS_A_PROMPT = "Input must be provided"


class Program:
    """The Claude Code program that we run: CLAUDE_BIN, `claude` on the PATH, or the pinned one."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.passed_over = ""
        """Why the `claude` on the PATH is not used, if there is one."""

    @cached_property
    def path(self) -> Path:
        named, pinned = self._settings.model.claude_bin, _pinned()
        wanted = str(home_expanded(named)) if named.startswith("~") else named or "claude"
        found = shutil.which(wanted, path=self._settings.path)
        if found and not named and pinned and (why := self._why_unfit(Path(found).absolute())):
            self.passed_over = f"{found} would not start ({why}), so the pinned one is used"
        elif found:
            return Path(found).absolute()
        if named:
            raise NotSetUp(f"CLAUDE_BIN names {named}, which is no program. Correct or unset it.")
        if not pinned:
            raise NotSetUp(
                'Claude Code is not installed. Run pip install ".[claude]" in this project\'s '
                "checkout, or put `claude` on the PATH."
            )
        return pinned

    def env(self, binary: Path, home: Path) -> dict[str, str]:
        """Return Claude Code's environment, except for the variables of the model's provider."""
        return {
            **_ENV,
            **self._settings.network.child_env,
            "PATH": f"{binary.parent}:/usr/local/bin:/usr/bin:/bin",
            "HOME": str(home),
            "TMPDIR": str(home),
        }

    def inspect(self) -> Iterator[CheckLine]:
        binary = self.path
        _, said = self._start_without_prompt(binary, "--version")
        if not (version := re.search(r"(\d\S*) \(Claude Code\)", said)):
            raise Misconfigured(f"{binary} is not Claude Code ({said}). {VERSION_FIX}")
        notes = [f"Claude Code {version[1]} at {binary}", self.passed_over]
        if version[1] != _TESTED:
            notes.append(f"the tested version is {_TESTED}")
        yield ok("model program", "; ".join(filter(None, notes)))
        _, said = self._start_without_prompt(binary)
        if _WANTS_A_PROMPT in said:
            yield ok("model flags", "it takes every flag that confines it")
        else:
            yield problem("model flags", f"Claude Code would not start ({said}). {VERSION_FIX}")

    def _why_unfit(self, binary: Path) -> str:
        try:
            exit_code, said = self._start_without_prompt(binary)
        except (Misconfigured, Crashed) as error:
            return str(error).removesuffix(VERSION_FIX).strip()
        if not exit_code or _WANTS_A_PROMPT in said:
            return ""
        return said or f"exit code {exit_code}"

    def _start_without_prompt(self, binary: Path, *flags: str) -> tuple[int, str]:
        """Start Claude Code with `flags`, or else with the flags of a real call.

        It gets no prompt and no provider, so it reads its flags and stops. Return its exit code and
        the end of its output.
        """
        with TemporaryDirectory(prefix="agent-claude-", ignore_cleanup_errors=True) as name:
            home = Path(name)
            (home / "rules").touch()
            question = Question(
                "", DEFAULT_MODEL, "", "", {"type": "object"}, home, EDITING, 0, print
            )
            argv = [str(binary), *flags] if flags else command_line(binary, question, home)
            env = self.env(binary, home)
            if url := self._settings.model.claude.env.get("ANTHROPIC_BASE_URL"):
                env["ANTHROPIC_BASE_URL"] = url
            with (home / "said").open("w+", errors="replace") as said:
                streams = {"stdin": subprocess.DEVNULL, "stdout": said, "stderr": said}
                try:
                    with child(argv, cwd=home, env=env, **streams) as claude:
                        exit_code = claude.process.wait(_START_SECONDS)
                except OSError as error:
                    raise would_not_start(binary, error) from None
                except subprocess.TimeoutExpired:
                    raise Crashed(f"{binary} did not answer in {_START_SECONDS} s.") from None
                said.seek(0)
                return exit_code, ending(said.read().strip(), 300)


def command_line(binary: Path, question: Question, home: Path) -> list[str]:
    argv = [str(binary), *_FLAGS, "--model", question.model]
    argv += ["--tools", ",".join(question.tools)]
    argv += ["--max-turns", str(question.most_turns)]
    if question.edits:  # the Edit rule below also limits Write and NotebookEdit
        argv += ["--allowedTools", "Edit(./repo/**)"]
    argv += ["--json-schema", json.dumps(question.schema)]
    return [*argv, "--append-system-prompt-file", str(home / "rules")]


def would_not_start(binary: Path, error: OSError) -> Misconfigured:
    return Misconfigured(f"{binary} would not start ({error.strerror}). {VERSION_FIX}")


def _pinned() -> Path | None:
    package = find_spec("claude_agent_sdk")
    if not package or not package.origin:
        return None
    bundled = Path(package.origin).parent / "_bundled/claude"
    return bundled if bundled.is_file() else None  # on some platforms the package lacks it
