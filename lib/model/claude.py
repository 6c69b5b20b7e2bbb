"""Headless Claude Code, confined to the dossier."""

import json
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from lib.base.check_lines import CheckLine, attempt, ok, problem, unknown
from lib.base.environment import home_expanded
from lib.base.errors import Stopped
from lib.base.process import Child, child
from lib.base.stopping import raise_if_stopping
from lib.config.claude_access import API_KEY, GATEWAY_TOKEN, OAUTH_TOKEN
from lib.config.settings import Settings
from lib.model.claude_endings import Ending
from lib.model.claude_events import Transcript
from lib.model.claude_program import Program, command_line, would_not_start
from lib.model.interface import Misconfigured, NotSetUp, Question, Refused, Reply
from lib.model.must_read import labelled

_VARIABLE_BY_PREFIX = {"sk-ant-oat": OAUTH_TOKEN, "sk-ant-api": API_KEY}
_RETRIES = 7  # their pauses add up to a little over a minute
_POLL_SECONDS = 0.25
_EXIT_SECONDS = 2
# The smallest context of a Claude model is 200,000 tokens. Even at two bytes a token, this leaves a
# third of it for Claude Code's own prompt, the guidance, tool results and the answer.
_FIRST_MESSAGE_BYTES = 270_000
_ONLY_A_TEST = "This request only tests the connection. Answer with an empty object."


class ClaudeCode:
    """The Model that runs the Claude Code program once for each question."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._access = settings, settings.model.claude
        self._program = Program(settings)
        self._worked: set[str] = set()
        self._has_asked = False
        self._room: dict[str, int] = {}  # for each model that has found a first message too long

    def check(self, name: str) -> None:
        _ = self._program.path
        self._credential()

    def inspect(self) -> Iterator[CheckLine]:
        yield from attempt("model program", self._program.inspect())
        yield from attempt("model credential", self._inspect_credential())

    def room(self, question: Question) -> int:
        ours = f"{question.rules}{question.prompt}{json.dumps(question.schema)}"
        usual = _FIRST_MESSAGE_BYTES - len(ours.encode())
        return min(usual, self._room.get(question.model, usual))

    def ask(self, question: Question) -> Reply:
        self.check(question.model)
        if self._program.passed_over and not self._has_asked:
            question.warn(self._program.passed_over)
        self._has_asked, started = True, time.monotonic()
        ending = self._run(Transcript(question, started), _RETRIES)
        if ending.transcript.retries_in_vain and not ending.transcript.overdue:
            # Claude Code prints the service's error only after its last try, so we run it again
            # with no retries.
            ending = self._run(Transcript(question, started, is_second=True), 0)
        if question.must_read and ending.first_message_was_too_long:
            sent = sum(len(text.encode()) for text in question.must_read.values())
            self._room[question.model] = min(sent // 2, self.room(question))
        try:
            if ending.may_be_the_subject and self._takes_a_bare_question(question, started):
                raise Refused.because(ending.said)
            return ending.reply(self._access, has_worked=question.model in self._worked)
        finally:
            if question.meter.served:
                self._worked.add(question.model)

    def _takes_a_bare_question(self, question: Question, started: float) -> bool:
        """Ask without the subject's text, to find out whether that text caused an error."""
        schema = {"type": "object"}
        bare = replace(question, prompt=_ONLY_A_TEST, schema=schema, tools=(), must_read={})
        return self._run(Transcript(bare, started, is_second=True), 0).transcript.served

    def _run(self, transcript: Transcript, retries: int) -> Ending:
        binary, question = self._program.path, transcript.question
        with TemporaryDirectory(prefix="agent-claude-", ignore_cleanup_errors=True) as name:
            home = Path(name)
            # Our own words come first, because Claude Code takes a leading `/` for a command.
            message = "\n\n".join(filter(None, [question.prompt, labelled(question.must_read)]))
            (home / "prompt").write_text(message, encoding="utf-8")
            (home / "rules").write_text(question.rules, encoding="utf-8")
            argv = command_line(binary, question, home)
            env = self._program.env(binary, home) | self._access.env
            env["CLAUDE_CODE_MAX_RETRIES"] = str(retries)
            self._lend_cloud_login(home, env)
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
                    raise would_not_start(binary, error) from None
                stack.callback(transcript.fill_meter)
                exit_code = _follow(claude, transcript)
            return Ending(transcript, exit_code, (home / "stderr").read_text(errors="replace"))

    def _lend_cloud_login(self, home: Path, env: dict[str, str]) -> None:
        """Let Claude Code use the user's cloud login.

        The cloud's library looks for it under HOME, and may run the cloud's own command from the
        PATH.
        """
        if not (cloud := self._access.cloud):
            return
        if os.access(login := home_expanded(f"~/{cloud.login_folder}"), os.R_OK):
            (home / cloud.login_folder).parent.mkdir(exist_ok=True)
            (home / cloud.login_folder).symlink_to(login)
        # A relative entry would be looked up in the dossier.
        folders = [each for each in self._settings.path.split(":") if each.startswith("/")]
        env["PATH"] = ":".join([*folders, env["PATH"]])

    def _credential(self) -> str:
        """Return the name of the variable whose credential Claude Code will use.

        It may be empty for a cloud or for a program in CLAUDE_BIN, which may need none.
        """
        access = self._access
        if fault := access.fault():
            raise Misconfigured(fault)
        names = [name for name in (GATEWAY_TOKEN, API_KEY, OAUTH_TOKEN) if name in access.env]
        if not (names or access.cloud or self._settings.model.claude_bin):
            raise NotSetUp(
                "No model credential is set. Run `claude setup-token` and set "
                "CLAUDE_CODE_OAUTH_TOKEN to what it prints, or set ANTHROPIC_API_KEY. For a cloud "
                "or a gateway, see docs/providers.md."
            )
        return names[0] if names else ""

    def _inspect_credential(self) -> Iterator[CheckLine]:
        name, variable, access = "model credential", self._credential(), self._access
        untried = "only a call shows whether it is accepted"
        value = access.env.get(variable, "") if variable != GATEWAY_TOKEN else ""
        right = next(
            (n for start, n in _VARIABLE_BY_PREFIX.items() if value.startswith(start)), variable
        )
        if missing := access.missing_files():
            yield problem(name, f"{missing[0]} names a file that is not there. Mount or unset it.")
        elif access.cloud and (given := access.cloud_credentials()):
            yield ok(name, f"{access.cloud.name} is asked with {', '.join(given)}; {untried}")
        elif access.cloud:
            yield unknown(
                name,
                f"{access.cloud.name} is asked, with a login in ~/{access.cloud.login_folder} or "
                "this machine's own identity. Only a call shows whether there is one.",
            )
        elif not variable:
            yield unknown(name, "None is set, so the program in CLAUDE_BIN must bring its own.")
        elif right == variable:
            yield ok(name, f"{variable} is set; {untried}")
        else:
            yield problem(
                name, f"{variable} holds the other kind of credential. Move it to {right}."
            )


def _follow(claude: Child, transcript: Transcript) -> int | None:
    """Read Claude Code's output until its result comes or a limit is passed.

    Return its exit code, or None if it did not end by itself.
    """

    def should_stop() -> bool:
        raise_if_stopping()
        return bool(transcript.overdue) or transcript.retries_in_vain

    try:
        _read(claude, transcript, should_stop)
    except Stopped:
        _interrupt(claude, transcript)
        raise
    if not transcript.result and (transcript.overdue or transcript.retries_in_vain):
        _interrupt(claude, transcript)
        return None
    with suppress(subprocess.TimeoutExpired):
        claude.process.wait(_EXIT_SECONDS)
    return claude.process.poll()


def _interrupt(claude: Child, transcript: Transcript) -> None:
    """Stop Claude Code with SIGINT.

    It then reports the cost so far, which it does not at SIGTERM.
    """
    transcript.limit_passed = transcript.overdue
    if transcript.served:
        claude.process.send_signal(signal.SIGINT)
        ends = time.monotonic() + _EXIT_SECONDS
        _read(claude, transcript, lambda: time.monotonic() > ends)


def _read(claude: Child, transcript: Transcript, should_stop: Callable[[], bool]) -> None:
    assert claude.process.stdout
    pipe = claude.process.stdout.fileno()
    with selectors.DefaultSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        while not transcript.result and not should_stop():
            transcript.question.progress(f"{transcript.seconds:.0f} s, {transcript.activity}")
            claude.note_descendants()
            # We check this before we read, or we could miss its last output.
            gone = claude.process.poll() is not None
            if selector.select(_POLL_SECONDS):
                if not (data := os.read(pipe, 1 << 20)):
                    break
                transcript.feed(data)
            elif gone:  # Claude Code has ended, but one of its children holds the pipe open
                break
    claude.note_descendants()
