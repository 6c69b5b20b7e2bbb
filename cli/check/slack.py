"""Check Slack's token, its scopes and the bot's invitation, without posting."""

from collections.abc import Iterator, Mapping, Sequence

from lib.base.check_lines import CheckLine, ok, problem, unknown
from lib.base.environment import Environment
from lib.config.settings import Settings
from lib.slack.api import Api, missing_scope

_NEEDED = ("SLACK_BOT_TOKEN", "SLACK_CHANNEL")


def slack_lines(
    settings: Settings, variables: Mapping[str, str], dropped: Sequence[str]
) -> Iterator[CheckLine]:
    """`dropped` names the variables that were set aside, because they are wrong."""
    if wrong := [name for name in dropped if name in (*_NEEDED, "SLACK_API_URL")]:
        yield unknown("slack", f"It needs {wrong[0]}.")  # the default host must not get the token
        return
    if not (slack := settings.slack):
        if given := Environment(variables).some(*_NEEDED, "SLACK_ALLOW"):
            missing = " and ".join(name for name in _NEEDED if name not in given)
            yield problem("slack", f"Slack is off, though {min(given)} is set. Set {missing}.")
        return
    api = Api(settings)
    if api.bot.scopes is None:
        yield unknown("slack", "Slack did not list the token's scopes. Posting needs chat:write.")
    elif "chat:write" not in api.bot.scopes:
        yield problem("slack", missing_scope("chat:write"))
    next(api.history(oldest=0), None)  # this fails without the invitation, or the scope to read
    who = ", ".join(sorted(slack.allow)) or "nobody, since SLACK_ALLOW is empty"
    yield ok("slack", f"@{api.bot.name} is in {slack.channel}, and takes commands from {who}")
