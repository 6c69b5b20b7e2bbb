"""Tell from how Claude Code ended whether there is an answer, and if not, whose fault that is.

Unless the question has `must_read`, its first request holds only our own prompt, and the subject's
text reaches it through tools. So an error before the first reply would meet every subject, and a
later one may be this subject's.
"""

import re
from dataclasses import dataclass

from lib.base.text import ending
from lib.config.claude_access import GATEWAY_TOKEN, GATEWAY_URL, ClaudeAccess
from lib.model.causes import Cause, cause_of, in_brief, is_web_page
from lib.model.claude_events import Transcript
from lib.model.claude_program import VERSION_FIX
from lib.model.interface import (
    Crashed,
    KeyRejected,
    Misconfigured,
    ModelFailure,
    NeedsAttention,
    Refused,
    Reply,
    Unavailable,
)

_LOGIN_FIX = (
    "Run `claude setup-token` and set CLAUDE_CODE_OAUTH_TOKEN, or set a valid ANTHROPIC_API_KEY "
    "(which wins when both are set)."
)
_CLOUD_NAME_FIX = (
    "the cloud's region, or enable the model for your account (Bedrock first wants a form about "
    "its use)"
)
_TOO_LONG = "the input was too long for the model"
_GAVE_UP = {
    "prompt_too_long": _TOO_LONG,
    "max_turns": "the model ran out of turns",
    "budget_exhausted": "the model ran out of budget",
}
_GAVE_UP_BY_CAUSE = {
    Cause.TOO_LONG: _TOO_LONG,
    Cause.FILTER: "the service's content filter refused the task",
}
_NO_CLOUD_LOGIN = re.compile(r"(?i)could not load .{0,30}credentials|TokenCredential|AZURE_")


@dataclass(frozen=True)
class Ending:
    """How one run of Claude Code ended."""

    transcript: Transcript
    exit_code: int | None
    """The exit code is None if we had to end the process."""
    stderr: str

    @property
    def said(self) -> str:
        result = self.transcript.result
        return in_brief(str(result.get("result") or result.get("errors") or "no reason given"))

    @property
    def first_message_was_too_long(self) -> bool:
        is_named = self.transcript.result.get("terminal_reason") == "prompt_too_long"
        is_too_long = is_named or self._cause is Cause.TOO_LONG
        return bool(self.transcript.cut) or (is_too_long and not self.transcript.served)

    @property
    def may_be_the_subject(self) -> bool:
        """True if the first request held the subject's text, and was refused for no clear cause."""
        if not self.transcript.question.must_read or self.transcript.served:
            return False
        return 400 <= self._status < 500 and self._cause in (Cause.FORBIDDEN, Cause.UNKNOWN)

    @property
    def _status(self) -> int:
        return int(self.transcript.result.get("api_error_status") or 0)

    @property
    def _cause(self) -> Cause:
        has_no_key = self.transcript.result.get("api_error") == "no_credential"
        return Cause.KEY if has_no_key else cause_of(self._status, self.said)

    def reply(self, access: ClaudeAccess, has_worked: bool) -> Reply:
        """Return the reply, or raise the failure that explains why there is none.

        `has_worked` says whether this model has replied to an earlier call in this run.
        """
        result = self.transcript.result
        if result and not self.exit_code and not result.get("is_error"):
            return Reply(result.get("structured_output"), cut=self.transcript.cut)
        if not result or self.transcript.limit_passed:
            return self._without_result()
        reason = str(result.get("terminal_reason"))
        if result.get("stop_reason") == "refusal":
            return Reply(gave_up="the model refused to answer")
        if reason in _GAVE_UP:
            return Reply(gave_up=_GAVE_UP[reason])
        if result.get("api_error") == "max_output_tokens":
            return Reply(gave_up="the model's answer was too long")
        if reason == "structured_output_retry_exhausted":
            return Reply()
        said, cause = self.said, self._cause
        if not (self._status or result.get("api_error") or reason == "api_error"):
            raise Crashed(f"Claude Code failed ({said}).")
        met_the_subject = self.transcript.served or self.transcript.question.must_read
        if cause in _GAVE_UP_BY_CAUSE and met_the_subject:
            self.transcript.question.warn(said)
            return Reply(gave_up=_GAVE_UP_BY_CAUSE[cause])
        raise self._failure(cause, said, access, has_worked)

    def _without_result(self) -> Reply:
        transcript, said = self.transcript, ending(self.stderr.strip(), 300)
        limit = transcript.limit_passed or "the time that it ran"
        if self.exit_code is None and transcript.is_retrying:
            raise Unavailable.because(f"it gave only errors until {limit}")
        if self.exit_code is None:
            return Reply(gave_up=f"the model did not answer in {limit}")
        if self.exit_code in (1, 2, 126, 127) and said and not transcript.has_started:
            raise Misconfigured(f"Claude Code would not start ({said}). {VERSION_FIX}")
        raise Crashed(f"Claude Code ended with code {self.exit_code} and no result. {said}".strip())

    def _failure(
        self, cause: Cause, said: str, access: ClaudeAccess, has_worked: bool
    ) -> ModelFailure:
        question, served = self.transcript.question, self.transcript.served
        may_be_a_setting = not served and not has_worked and not is_web_page(said)
        if cause is Cause.KEY or (cause is Cause.FORBIDDEN and may_be_a_setting):
            return KeyRejected(f"The model's credential was rejected ({said}). {_fix(access)}")
        if cause is Cause.NAME and may_be_a_setting:
            other = _CLOUD_NAME_FIX if access.cloud else GATEWAY_URL
            return Misconfigured(
                f"The model {question.model} was not found ({said}). Correct "
                f"{question.model_variable}, or {other}."
            )
        if cause is Cause.CREDIT:
            return NeedsAttention(f"The model's account has no credit ({said}). Add some.")
        if cause is Cause.OUTAGE and access.cloud and _NO_CLOUD_LOGIN.search(said):
            return NeedsAttention(f"Claude Code could not sign in ({said}). {_fix(access)}")
        if served and cause not in (Cause.BUDGET, Cause.RATE, Cause.OUTAGE):
            return Refused.because(said)
        return Unavailable.because(said)


def _fix(access: ClaudeAccess) -> str:
    if access.cloud:
        return f"Renew the credentials for {access.cloud.name}, and let them use this model."
    return f"Correct {GATEWAY_TOKEN}." if GATEWAY_TOKEN in access.env else _LOGIN_FIX
