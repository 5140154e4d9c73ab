"""The text of an HTML page."""

import html
import re

# Each pattern runs to the end of the text if it is never closed, so that no page makes the search quadratic.
_UNSEEN = re.compile(r"<!--.*?(?:-->|\Z)|<(style|script|title)\b.*?(?:</\1\s*>|\Z)", re.DOTALL | re.IGNORECASE)
_TAG = re.compile(r"<[/!?]?([a-z][a-z0-9]*)[^>]*(?:>|\Z)", re.IGNORECASE)
_ENDLESS_NUMBER = re.compile(r"&#[0-9]{100,};?")  # no character, and `unescape` fails on thousands of digits
_BLOCKS = re.compile(r"p|div|br|hr|li|[uod]l|d[td]|h\d|tr|table|pre|blockquote|section|article|header|footer")


def visible_text(markup: str) -> str:
    """What a reader sees, with a line for each block.

    >>> visible_text("<style>p {}</style><h1>Fish &amp; <b>chips</b></h1><p>1 < 2<img src='data:…'></p>")
    'Fish & chips\\n1 < 2'
    """
    text = _TAG.sub(_gap, _UNSEEN.sub("", markup))
    lines = html.unescape(_ENDLESS_NUMBER.sub("\ufffd", text)).splitlines()
    return "\n".join(filter(None, (" ".join(line.split()) for line in lines)))


def _gap(tag: re.Match[str]) -> str:
    name = tag[1].lower()
    return "\n" if _BLOCKS.fullmatch(name) else " " if name in ("td", "th") else ""
