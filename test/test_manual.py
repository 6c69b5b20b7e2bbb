"""Every relative link of the manual leads to a file, and every anchor to a heading."""

import html
import re
from collections import Counter
from functools import cache
from urllib.parse import unquote, urlsplit

import cmarkgfm
from cmarkgfm.cmark import Options
from support import ROOT
from support.manual import DOCS

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(DOCS.rglob("*.md"))]


@cache
def rendered(page):
    """As GitHub shows it, so that what stands in a code block is neither a link nor a heading."""
    text = page.read_text(encoding="utf-8")
    return cmarkgfm.github_flavored_markdown_to_html(text, options=Options.CMARK_OPT_UNSAFE)


def anchors(page):
    seen = Counter()
    for heading in re.findall(r"(?s)<h[1-6]>(.*?)</h[1-6]>", rendered(page)):
        words = html.unescape(re.sub(r"<[^>]*>", "", heading)).lower()
        anchor = re.sub(r"[^\w -]", "", words).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def relative_links(page):
    links = re.findall(r'<(?:a|img)\b[^>]*?\b(?:href|src)="([^"]*)"', rendered(page))
    return [link for link in map(html.unescape, links) if not any(urlsplit(link)[:2])]


def is_broken(page, link):
    path, _, anchor = map(unquote, link.partition("#"))
    target = page.parent / path if path else page
    if not target.exists():
        return True
    return bool(anchor) and target.suffix == ".md" and anchor not in anchors(target)


def test_each_relative_link_leads_to_a_file_and_a_heading():
    links = [(page, link) for page in PAGES for link in relative_links(page)]

    broken = [f"{page.relative_to(ROOT)}: {link}" for page, link in links if is_broken(page, link)]

    assert len(links) > len(PAGES)
    assert not broken, "\n".join(broken)


def test_a_missing_file_picture_or_heading_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# Why isn't `--json` on?\n## Twice\n## Twice\n"
        "```sh\n# A comment\n[in code](gone.md)\n```\n"
        "[a](#why-isnt---json-on) [b](page.md#twice-1) [c](https://example.com/gone.md)\n"
        '[d](gone.md) [e](#a-comment) [f](page.md#twice-2) <img alt="g" src="gone.png">\n'
    )

    broken = [link for link in relative_links(page) if is_broken(page, link)]

    assert broken == ["gone.md", "#a-comment", "page.md#twice-2", "gone.png"]
