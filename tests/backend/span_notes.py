"""Generated notes with people and places in them."""

import numpy as np

CONFIG = """<View><Labels name="names" toName="note"><Label value="Person" alias="PER"/><Label value="Place"/>
<Label value="Parcel"/></Labels><Text name="note" value="$text"/></View>"""
PEOPLE = ["Ada Byrne", "Zoe\u0308 Marsh", "Omar", "Lena van Dijk", "Tariq Aziz", "Mei"]
PLACES = ["Oslo", "New York", "Sa\u0303o Paulo", "Cork", "Lagos"]
PATTERNS = ["{} flew to {} on day", "Please ask {} about the office in {} before day", "We met {} near {} at gate"]


def item(text, start, end, *labels, control="names"):
    value = {"start": start, "end": end, "text": text[start:end], "labels": list(labels)}
    return {"id": f"{control}{start}-{end}", "from_name": control, "to_name": "note", "type": "labels", "value": value}


def note(pattern, *parts):
    """The text, and its right answer. `parts` are pairs of words and label."""
    first, *rest = pattern.split("{}")
    text, items = first, []
    for (words, label), after in zip(parts, rest, strict=True):
        start, text = len(text), text + words + after
        items.append(item(text, start, start + len(words), label))
    return text, items


def notes(size, opening="", first=0):
    rng = np.random.default_rng(first)
    return dict(
        note(f"{opening}{rng.choice(PATTERNS)} {number}.", (rng.choice(PEOPLE), "PER"), (rng.choice(PLACES), "Place"))
        for number in range(first, first + size)
    )


def spans(items):
    return sorted((one["value"]["start"], one["value"]["end"], *one["value"]["labels"]) for one in items)
