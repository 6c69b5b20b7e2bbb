"""The settings for threads in Slack. docs/slack.md describes them."""

import re
from dataclasses import dataclass, field

from lib.base.environment import Environment, words
from lib.base.errors import NeedsPerson


@dataclass(frozen=True)
class SlackSettings:
    channel: str
    allow: frozenset[str]
    """The ids of the members who may give commands."""
    api_url: str
    token: str = field(repr=False)

    @classmethod
    def read(cls, env: Environment) -> "SlackSettings | None":
        """None unless both the token and the channel are set: one alone may be for another tool."""
        allow, api_url = env.text("SLACK_ALLOW"), env.url("SLACK_API_URL")
        if len(env.some("SLACK_BOT_TOKEN", "SLACK_CHANNEL")) < 2:
            return None
        channel = re.sub(r"^https://[^/]+/archives/|/$", "", env.text("SLACK_CHANNEL")).upper()
        if not _is_id(channel, "CG"):
            raise NeedsPerson(
                f"SLACK_CHANNEL is {env.text('SLACK_CHANNEL')!r}. Set it to the channel's id, such "
                "as C0123456789, which Slack shows at the bottom of the channel's details."
            )
        members = frozenset(word.strip("<@>").upper() for word in words(allow))
        if wrong := sorted(member for member in members if not _is_id(member, "UW")):
            raise NeedsPerson(
                f"SLACK_ALLOW holds {wrong[0]!r}. List member ids, such as U0123456789, which "
                "'Copy member ID' in a profile gives."
            )
        api_url = api_url or "https://slack.com/api"
        return cls(channel, members, api_url, env.token("SLACK_BOT_TOKEN"))


def _is_id(text: str, first_letters: str) -> bool:
    """The digit tells an id from a name such as `general`."""
    return bool(re.fullmatch(rf"[{first_letters}](?=.*[0-9])[A-Z0-9]+", text))
