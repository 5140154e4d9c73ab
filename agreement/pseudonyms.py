"""Names that stand for annotators on a panel that all of them can open."""

import hashlib
from collections.abc import Iterable

_TONES = (
    "Amber Azure Birch Bronze Cedar Cherry Cobalt Copper Coral Crimson Flint Ginger Golden Hazel Indigo Ivory "
    "Jade Lemon Lilac Maple Mint Misty Ochre Olive Pearl Plum Ruby Saffron Sage Silver Teal Violet"
)
_BIRDS = (
    "Avocet Condor Crane Curlew Dove Eagle Egret Falcon Finch Gannet Heron Ibis Jay Kestrel Kite Lark "
    "Linnet Merlin Oriole Osprey Owl Petrel Plover Puffin Raven Robin Sparrow Starling Swan Swift Tern Wren"
)


def pseudonyms(project_uid: str, user_ids: Iterable[int]) -> dict[int, str]:
    """A name for each user, which no other user has and which depends on nothing but the user and the project."""

    def shuffled(words: str) -> list[str]:
        return sorted(words.split(), key=lambda word: hashlib.sha256(f"{project_uid} {word}".encode()).digest())

    tones, birds = shuffled(_TONES), shuffled(_BIRDS)
    names = {}
    for user in user_ids:
        # Users with near ids differ in both words, so a small team's names are easy to tell apart.
        rest, bird = divmod(user, len(birds))
        lap, tone = divmod(rest, len(tones))
        names[user] = f"{tones[(tone + bird) % len(tones)]} {birds[bird]}" + (f" {lap + 1}" if lap else "")
    return names
