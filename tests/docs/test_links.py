"""Every relative link in the README and the manual leads to a file, and to a heading in it."""

import re
from collections import Counter
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from tests.docs.pages import ROOT

MARKDOWN = MarkdownIt().enable("table")


def links(page):
    for block in MARKDOWN.parse(page.read_text("utf-8")):
        for token in block.children or ():
            if target := token.attrGet("href") or token.attrGet("src"):
                yield target


def anchors(page):
    """As GitHub makes them from the headings."""
    blocks, seen = iter(MARKDOWN.parse(page.read_text("utf-8"))), Counter()
    for block in blocks:
        if block.type == "heading_open":
            text = "".join(token.content for token in next(blocks).children)
            name = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            yield f"{name}-{seen[name]}" if seen[name] else name
            seen[name] += 1


def resolves(link, page):
    url = urlsplit(link)
    if url.scheme or url.netloc:
        return True
    target = page.parent / unquote(url.path) if url.path else page
    if target.is_file() and target.suffix == ".md" and url.fragment:
        return unquote(url.fragment) in anchors(target)
    return target.exists()


def test_every_link_resolves():
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    found = [(link, page) for page in pages for link in links(page)]
    assert found
    broken = [
        f"{page.relative_to(ROOT)}: {link}" for link, page in found if not resolves(link, page)
    ]
    assert not broken, "\n".join(broken)


@pytest.mark.parametrize(
    "link, expected",
    [
        ("#1-what-start-does", True),
        ("page.md#again-1", True),
        ("#again-2", False),
        ("#a-comment", False),
        ("page.md#missing", False),
        ("missing.md", False),
    ],
)
def test_a_missing_file_or_heading_is_noticed(link, expected, tmp_path):
    page = tmp_path / "page.md"
    headings = "# 1. What `start` does\n## Again\n## Again\n```\n# A comment\n```\n"
    page.write_text(f"{headings}\n| Table |\n|---|\n| [text]({link}) |\n")
    assert [resolves(each, page) for each in links(page)] == [expected]
