"""Setting tasks aside by a hash of their text, before any model has a say."""

import hashlib
from collections.abc import Sequence
from enum import StrEnum

_SEED = b"labelproof"  # stored audit tasks depend on it
_CONTENTS = 2**63


class Lane(StrEnum):
    """Why a task is served."""

    UNCERTAIN = "uncertain"
    RANDOM = "random"
    AUDIT = "audit"
    PILOT = "pilot"
    RECHECK = "recheck"
    CANARY = "canary"


def content_of(text: str) -> int:
    """A number, uniform below 2⁶³, that copies of a text share whatever their case and spacing.

    >>> content_of("Where is  my parcel?") == content_of("where is my parcel? ")
    True
    """
    return exact_content(" ".join(text.casefold().split()).encode(errors="replace"))


def exact_content(body: bytes) -> int:
    """The same for what only exact copies share: an image, or a text whose offsets matter."""
    return int.from_bytes(hashlib.blake2b(body, digest_size=8, key=_SEED).digest()) % _CONTENTS


def lane_of(content: int, *, audit_share: float, random_share: float) -> Lane:
    """The lanes take opposite ends of the range, so that a change to one share leaves the other lane alone."""
    draw = content / _CONTENTS
    if draw < audit_share:
        return Lane.AUDIT
    return Lane.RANDOM if draw > 1 - random_share else Lane.UNCERTAIN


def steady_draw(content: int) -> int:
    """A fixed random order. The lanes are ranges of the hash, and its low bits are independent of them."""
    return content % 2**20


def latest_then_steady(newest_first: Sequence[int], latest: int) -> list[int]:
    """Any start of this holds the latest contents, and a sample of the others that hardly changes as more come."""
    return [*newest_first[:latest], *sorted(newest_first[latest:], key=steady_draw)]
