"""Whether an answer mended a canary's fault. An edit elsewhere is no catch: the fault would enter the labels."""

from agreement.edits import compare
from agreement.edits.pairing import pair, same_place, similarities
from agreement.edits.screen import screen_of
from ls_bridge.config import LabellingConfig
from ls_bridge.records import ResultItem


def is_caught(
    canary: list[ResultItem], honest: list[ResultItem], answered: list[ResultItem], config: LabellingConfig
) -> bool:
    """`honest` is the canary without its fault. Deleting a spoilt region counts, and nudging it does not."""
    controls = {control.name: control for control in config.controls}
    shown, meant, given = (screen_of(items, controls).regions for items in (canary, honest, answered))
    right = next((region for region in meant if _lacking(region.items, canary)), None)
    wrong = next((region for region in shown if _lacking(region.items, honest)), None)
    if right is None:
        edits = compare(_lacking(canary, honest), answered, config)
        return edits is None or edits.edited
    if wrong is None:
        return right in pair([*shown, right], given)
    if (became := pair(shown, given).get(wrong)) is None:
        return True
    if same_place(right, wrong):
        return became.label != wrong.label
    to_right, to_wrong = similarities(became, [right, wrong])
    return to_right >= to_wrong


def _lacking(items: list[ResultItem], result: list[ResultItem]) -> list[ResultItem]:
    """The items whose value is not in the result."""
    present = [(item.get("from_name"), item.get("value")) for item in result]
    return [item for item in items if (item.get("from_name"), item.get("value")) not in present]
