"""The Markdown parser, for telling what a person wrote from what they only quoted."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt


def parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt  # noqa: PLC0415 - an idle tick parses no Markdown

    return MarkdownIt("commonmark")
