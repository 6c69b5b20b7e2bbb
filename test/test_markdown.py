"""Foreign text stays text. GitHub's own Markdown parser is the judge."""

import re
from html.parser import HTMLParser

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from hypothesis import example, given, settings
from hypothesis import strategies as st

from lib.base.markdown import BREAK, code, defuse, fence, fit, inline, prose
from lib.github.marker import Marker, read_marker

PIECES = [
    *"`\\*_[]()<>!|~#&$-+=:.1a@ \t\r\n\x1b\u2028é",
    *("``", "```", "````", "~~~", "\n\n", "\n- ", "\n1. ", "\n    ", "\n> ", "\n# ", "\n---"),
    *("@acme/everyone", "&#64;a", "&commat;a", "fixes", " #12", "Closes: ", "acme/shop#1"),
    *("![a](https://a.example/i.png)", "<img src=a>", "<!--", "-->", "<details>", "[^1]"),
    *("https://a.example/", "www.a.example", "[a]: /b", "|-|-|", "[ ] ", "suggestion"),
]
texts = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
HARMLESS = {"p", "br", "code", "pre", "ul", "ol", "li"}


class Page(HTMLParser):
    """Rendered Markdown: its tags, the text of its code, and the rest of its text."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.code, self.live, self._in_code = set(), [], "", False
        self.html = cmarkgfm.github_flavored_markdown_to_html(
            markdown, options=Options.CMARK_OPT_UNSAFE
        )
        self.feed(self.html)

    def handle_starttag(self, tag, attrs):
        if not dict(attrs).get("href", "").startswith("mailto:"):
            self.tags.add(tag)
        self._in_code |= tag == "code"

    def handle_endtag(self, tag):
        if tag == "code":
            self._in_code = False
            self.live += "□"

    def handle_comment(self, data):
        self.tags.add("comment")

    def handle_data(self, data):
        if self._in_code:
            self.code.append(data)
        else:
            self.live += data


def assert_inert(markdown):
    page = Page(f"{markdown}\n\nThe end.")
    assert page.tags <= HARMLESS
    assert not re.search(r"(?<![A-Za-z0-9])@[A-Za-z0-9]", page.live)
    assert not re.search(
        r"(?i)\b(close[sd]?|fix(e[sd])?|resolve[sd]?):?\s+([\w.-]+/[\w.-]+)?#\d", page.live
    )
    assert page.html.endswith("<p>The end.</p>\n")
    assert 'lang="suggestion"' not in page.html


def test_the_judge_sees_what_is_live():
    for live in ("@a", "fixes #1", "![a](b)", "```", "<!-- a -->", "[a](b)", "# a"):
        with pytest.raises(AssertionError):
            assert_inert(live)


@settings(max_examples=1500)
@given(texts)
@example("\x1b\n> ")
@example("a\n- \x1b")
def test_any_text_is_inert(text):
    for markdown in (prose(text), f"Label: {prose(text)}", inline(text), f"- {code(text)}: a"):
        assert_inert(markdown)


@given(texts)
def test_a_fence_holds_its_text_unchanged(text):
    assert text in fence(text)
    assert_inert(fence(text))
    if text and "\r" not in text:
        assert "".join(Page(fence(text)).code) == f"{text}\n"


@settings(max_examples=400)
@given(st.lists(texts, min_size=3, max_size=8), st.integers(70, 200))
def test_a_cut_leaves_nothing_open(parts, limit):
    whole = "\n\n".join(f"{prose(part)}\n\n{fence(part * 3)}" for part in parts)

    cut = fit(whole, limit)

    assert len(cut) <= limit
    assert_inert(cut.removesuffix("_Cut here to fit GitHub's size limit._"))


@pytest.mark.parametrize(
    "text",
    [
        "snake_case and __init__ and 2*3*4 <T> & a|b [x] ~y~ &amp; \\n",
        "# not a heading",
        "1) not a list",
        "root@host costs $1.50 or $HOME",
    ],
)
def test_a_reader_sees_the_same_words(text):
    assert Page(prose(text)).live.strip() == text


def test_code_in_prose_is_kept_and_only_prose_is_defused():
    page = Page(prose("Ask @ops to run `npm i @types/node`:\n```py\n@property\n  {{ x }} <T>\n```"))

    assert page.code == ["npm i @types/node", "@property\n  {{ x }} <T>\n"]
    assert f"@{BREAK}ops" in page.live


def test_a_title_neither_pings_nor_closes():
    assert defuse("Fixes #1, @ops") == f"F{BREAK}ixes #1, @{BREAK}ops"


@given(texts)
def test_a_marker_carries_any_text_and_stays_hidden(text):
    line = Marker("an-agent", text, {"more": [text]}).line()

    found = read_marker(f"A post.\r\n\r\n{line}\r\n")

    assert (found.subject, found.data) == (text, {"more": [text]})
    assert Page(line).tags == {"comment"}
    assert not Page(line).live.strip()
    assert read_marker(f"{line}\nand more") is read_marker(f"> {line}") is None


@pytest.mark.parametrize(
    "text", ["It fixes #1", "See ![a](b)", "See <img src=a>"], ids=["keyword", "image", "html"]
)
def test_what_would_be_live_is_only_text(text):
    assert_inert(prose(text))
