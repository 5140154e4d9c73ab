"""The README and docs/ as a reader clicks through them."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = {page: MarkdownIt("js-default").parse(page.read_text("utf-8")) for page in (README, *ROOT.glob("docs/*.md"))}


def anchors(page):
    """As GitHub makes them from the headings."""
    tokens = PAGES.get(page, [])
    headings = [tokens[place + 1].content for place, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and anchor of each relative link and image."""
    for token in (child for block in PAGES[page] for child in block.children or ()):
        if token.type in ("link_open", "image"):
            address = urlsplit(token.attrs.get("href") or token.attrs["src"])
            if not address.scheme:
                yield (page.parent / (address.path or page.name)).resolve(), unquote(address.fragment)


def test_every_link_leads_to_a_file_and_its_heading():
    broken = [
        f"{page.name} → {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert not broken


def test_the_readme_lists_every_page():
    assert set(PAGES) - {target for target, _ in links(README)} == {README}
