"""What a comment asks of us."""

import pytest

from lib.repo.request import Request, addressees, name_pattern, read_request

NAME = name_pattern(["bot", "shop-helper"])
NOT_FOR_US = [
    *("bot review", "@bots review", "@bot-two review", "@bot_two review", "@bot/team review"),
    *("me@bot.example", "me@bot", "me_@bot", "me+@bot", "https://example.com/@bot", "@@bot"),
    *("`@bot review`", "``a ` @bot``", "```\n@bot review\n```", "~~~\r\n@bot\r\n~~~"),
    *("```\n@bot never closed", "````\n```\n@bot\n```\n````", "text\n\n    @bot review"),
    *("> @bot review", ">> @bot", "> said\n@bot review", "- > @bot", "- a\n  ```\n  @bot\n  ```"),
    *("用户@bot.example", "é@bot", "@boté", "@bot-two님"),
    *("<!-- @bot review -->", "<CODE>@bot</CODE>", "<pre>\n\n@bot\n\n</pre>"),
    *("<blockquote>\n\n@bot\n\n</blockquote>", "![@bot](a.png)", '[a](b "@bot")', "\ue0000\ue000"),
    "Agreed.\r\n\r\n________________\r\nFrom: Ann\r\nSubject: Re: Mean\r\n\r\n@bot stop",
]
COMMANDS = {
    "": [
        *("@bot why?", "@BOT why?", "@Shop-Helper why?", "@bot[bot] why?", "why, @bot?"),
        *("_@bot_ why?", "(@bot) why?", "Why is it red?\n\n@bot", "@bot なぜ"),
        *(
            "@botこれはなぜ失敗しますか",
            "请@bot 看一下",
            "@bot님 확인 부탁합니다",
            "これは@bot.なぜ",
        ),
        *("@bot changeログはどこ", "@bot stopしないで", "@bot change はどこ\uff1f"),
        *('<img src="a.png" />\n@bot why?', "<details>\n@bot why?\n</details>"),
        *("@bot review the locking only", "@bot reviewer?", "@bot plan.md is stale"),
        *("@bot plan_b fails", "@bot help me with this", "@bot help\nWhy is it red?"),
        *("@bot can you help?", "@bot remember when this broke?", "@bot plan's wrong"),
        *("@bot stop using tabs", "@bot implement it with a cache", "@bot can you change it to 2?"),
        *("@bot stop reviewing the tests", "@bot review, I wonder why?", "@bot summary is wrong"),
        *("Does @bot remember things", "Don't @bot review", "> @bot review\n\n@bot why?"),
        *("`@bot review` did nothing. @bot why?", "@bot why does <script> fail"),
    ],
    "review": [
        *("@bot review", "@Bot REVIEW.", "\ufeff@bot review\r\n", "@bot: review again, please"),
        *("@bot /review", "@bot `review`", "**@bot** review", "@bot **review**", "- @bot review"),
        *("hey @bot please review this PR", "@bot can you review this?", "@bot review 🙏"),
        *("I fixed all three findings. @bot review", "@ann @bob @cy @bot review"),
        *("> @bot help\n\n@bot review", '[a](b "@bot") \n`@bot` is slow\n@bot review'),
        *(
            "修正しました。@bot reviewお願いします",
            "请@bot review一下",
            "@bot님 review 부탁드립니다",
        ),
        *("@bot\u00a0review", "@bot review\n@bot help", "@bot — review"),
        *("@bot re-review", "@bot pls review my latest changes", "@bot resume reviews"),
        *("@bot review it again, I pushed a fix", "@bot レビューお願いします"),
    ],
    "summarize": [
        "@bot summarize",
        "@bot Summarise this PR, please",
        "@bot summarize the changes for me",
    ],
    "plan": ["@bot plan", "@bot plan the move to Postgres", "@bot could you plan this?"],
    "stop": [
        "@bot stop",
        "@bot stop, wrong file",
        "@bot stop now, it's wrong",
        "@bot stop working",
        *("@bot pause", "@bot stop reviewing this PR", "@bot stop commenting, it is a draft"),
    ],
    "try a fix": ["@bot try a fix", "@bot could you try a fix, please?"],
    "implement": ["@bot implement this", "@bot implement\nUse Decimal."],
    "change": ["@bot change the name to mean", "@bot change:\n- one\n- two"],
    "retry": ["@bot retry", "Fixed the secret. @bot retry now"],
    "help": ["@bot", "@bot?", "@bot help", "Hi @bot, HELP please"],
}


def test_a_name_counts_only_where_it_is_said():
    assert [body for body in NOT_FOR_US if read_request(body, NAME)] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_commands(command):
    read = {body: read_request(body, NAME) for body in COMMANDS[command]}
    assert {body: r for body, r in read.items() if not r or r.command != command} == {}


def test_a_lesson_is_kept_as_it_was_written():
    lessons = {
        "@bot remember Use `make test`.": "Use `make test`.",
        "@bot Remember: one\r\n\r\n```\r\n  two\r\n```": "one\n\n```\n  two\n```",
        "@bot remember this:\n- one\n- two": "- one\n- two",
        "@bot remember, *.lock is generated": "*.lock is generated",
        "@bot remember this": "",
    }
    for body, text in lessons.items():
        assert read_request(body, NAME) == Request("remember", text)


def test_no_name_is_never_mentioned():
    assert read_request("@ review, @bot review", name_pattern([])) is None


def test_who_a_comment_speaks_to():
    spoken_to = {
        "@Ann is this right?": {"ann"},
        "Not sure. @ann @acme/core thoughts?": {"ann", "acme/core"},
        "What do you think @ann?": {"ann"},
        "@other[bot] explain": {"other"},
        "It is never empty, as @ann said.": set(),
        "It is never empty. cc @ann @bob": set(),
        "`@property` caches it.\n> @ann why?": set(),
        "ann@example.com gets it": set(),
    }
    assert {body: addressees(body) for body in spoken_to} == spoken_to
