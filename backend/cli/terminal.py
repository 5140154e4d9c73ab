"""Keeping users' text from steering a terminal."""


def plain(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
