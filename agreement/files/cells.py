"""What the text in a table's cell means."""

import ast
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from agreement.answers import ORDERED, SETS, Scale
from ls_bridge.errors import InputError

_WHOLE = re.compile(r"(-?\d+)[.,]0{1,2}")
_NUMBER = re.compile(r"[-+]?(\d++[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_NUMERIC = re.compile(r"[-+]?[.,]?\d[\d.,\s]*([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_MANY_VALUES = 12
_decode_list = msgspec.json.Decoder(list[Any]).decode


def identifier(text: str) -> str:
    """A spreadsheet or data frame may have turned 7 into 7.0, and an East Asian keyboard types wider digits."""
    if not text.isascii() and text.isdecimal():
        return unicodedata.normalize("NFKC", text)
    whole = _WHOLE.fullmatch(text) if text.endswith("0") else None
    return whole[1] if whole else text


def folded(text: str) -> str:
    """The same for all ways of typing one word."""
    word = " ".join(identifier(unicodedata.normalize("NFKC", text)).split()).casefold()
    return word.removesuffix(".") or word


def usual_spellings(uses: Mapping[str, int], known: Iterable[str] = ()) -> dict[str, str]:
    """For each text, the known or else the commonest way to type it. Known texts stay as they are."""
    known = set(known)
    first: dict[str, str] = {}
    ranked = [*sorted(known), *sorted(sorted(uses), key=uses.__getitem__, reverse=True)]
    usual = {text: first.setdefault(folded(text), text if text in known else identifier(text)) for text in ranked}
    return {text: text if text in known else usual[text] for text in uses}


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def implied_scale(texts: Sequence[str]) -> Scale:
    """Whole numbers may be the codes of categories, but many fractions are measurements."""
    lists = [parsed for text in texts if (parsed := _list(text)) is not None]
    if any(isinstance(entry, list) for entries in lists for entry in entries):
        return "tree"
    if lists:
        return "masi"
    return "interval" if are_measurements(texts, _MANY_VALUES) else "nominal"


def are_measurements(texts: Collection[str], more_than: int = 0) -> bool:
    """Whether these are fractions, but for a stray word."""
    numeric = [text for text in texts if _NUMERIC.fullmatch(text)]
    return len(numeric) >= 0.8 * len(texts) and sum("." in text or "," in text for text in numeric) > more_than


def values(texts: Sequence[str], scale: Scale) -> list[Any]:
    if scale in SETS:
        return [_choices(text, scale) for text in texts]
    words = [text for text in texts if not is_number(text)]
    if scale not in ORDERED or (words and not are_measurements(texts)):
        return list(texts)
    if words:
        raise InputError(
            f"{words[0]!r} stands among measurements but is not a plain number. "
            "Write it with no thousands separator, or empty the cell if there was no answer."
        )
    commas = [text for text in texts if "," in text]
    if commas and all(map(_THOUSANDS.fullmatch, commas)):
        raise InputError(f"In {commas[0]!r} the comma may mark decimals or thousands. Write 1.234 or 1234.")
    return [float(text.replace(",", ".")) for text in texts]


def _list(text: str) -> list[Any] | None:
    """A list as JSON or Python writes it."""
    if not text.startswith("["):
        return None
    # Many times faster than Python's parser, and it joins the halves of an escaped emoji.
    with suppress(msgspec.DecodeError, RecursionError):
        return _decode_list(text)
    try:
        parsed = ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return None
    return parsed if isinstance(parsed, list) else None


def _choices(text: str, scale: Scale) -> frozenset[Any]:
    entries = _list(text)
    if entries is None:
        entries = [part.strip() for part in re.split(r"[;|,]", text.strip("[]")) if part.strip()]
    if scale != "tree":
        return frozenset(map(str, entries))
    paths = (entry if isinstance(entry, list) else re.split(r"[/>]", str(entry)) for entry in entries)
    return frozenset(tuple(str(node).strip() for node in path) for path in paths)
