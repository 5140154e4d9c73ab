"""The editor's own marks, for when the suggestion itself is lost."""

from collections import Counter, defaultdict

from agreement.edits.counts import Counts, Edits
from agreement.edits.screen import screen_of
from ls_bridge.config import LabellingConfig
from ls_bridge.records import ResultItem
from ls_bridge.regions import has_place

_FATES = {"prediction": "kept", "prediction-changed": "changed", "manual": "added"}


def from_origins(answered: list[ResultItem], config: LabellingConfig) -> Edits | None:
    """A rough count: a deletion leaves no mark, and a change that was undone keeps its mark. None with no marks."""
    controls = {control.name: control for control in config.controls}
    drawn = [item for item in answered if isinstance(item.get("value"), dict) and has_place(item["value"])]
    marked = [(region.control, region.items[0]) for region in screen_of(drawn, controls).regions] if drawn else []
    marked += [
        (name, item)
        for item in answered
        if (name := str(item.get("from_name"))) in controls
        and isinstance(item.get("value"), dict)
        and not has_place(item["value"])
    ]
    fates: dict[str, Counter[str]] = defaultdict(Counter)
    for name, item in marked:
        if fate := _FATES.get(str(item.get("origin"))):
            fates[name][fate] += 1
    counts = {name: Counts(**own) for name, own in fates.items() if own["kept"] or own["changed"]}
    return Edits(any(each.edited for each in counts.values()), counts) if counts else None
