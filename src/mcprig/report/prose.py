"""Renders the Markdown of a server or a model. Its HTML stays text, and nothing in it is fetched."""

from functools import cache
from typing import TYPE_CHECKING

from markupsafe import Markup

if TYPE_CHECKING:
    from markdown_it import MarkdownIt


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    class WebLinksOnly(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            return url.lower().startswith(("http://", "https://"))

    # Without `reference` and `lheading`, "[name]: text" and a line above dashes stay as they were written.
    return WebLinksOnly("js-default", {"breaks": True}).disable(["image", "reference", "lheading", "code"])


def as_html(text: str) -> Markup:
    parser = _parser()
    tokens = parser.parse(text)
    for token in tokens:
        token.attrs.pop("style", None)  # a column's alignment, which the pages' policy would block
        if token.type.startswith("heading_"):  # it is no part of the page's outline
            token.tag = "p"
            token.attrs |= {"class": "heading"} if token.nesting > 0 else {}
        for link in (each for each in token.children or () if each.type == "link_open"):
            link.attrs |= {"rel": "noreferrer nofollow", "target": "_blank", "title": link.attrs["href"]}
    return Markup(f'<div class="markdown">{parser.renderer.render(tokens, parser.options, {})}</div>')
