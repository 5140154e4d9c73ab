"""Simulated annotators who draw regions, in a real store."""

import random
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import structs

from backend.means import Means
from backend.store import ledger
from backend.store.projects import save_state
from ls_bridge.exposure import VERSION
from ls_bridge.records import Prediction
from ls_bridge.results import keyed

BOXES = """<View><Image name="photo" value="$text"/>
<RectangleLabels name="things" toName="photo"><Label value="car"/></RectangleLabels></View>"""
SPANS = """<View><Text name="text" value="$text"/>
<Labels name="spans" toName="text"><Label value="POS"/><Label value="NEG"/></Labels></View>"""
MEANS = Means(image_encoder="eyes@1", detector="finder@1", detector_classes=("car",))


class Scene(NamedTuple):
    """Result items. A suggested one is right if it is among the true ones."""

    suggested: list
    confidence: float
    true: list


@dataclass(frozen=True)
class Drawer:
    oversights: float = 0.05
    """The share of objects that they overlook, unless one is suggested."""
    sway: float = 0.2
    """The share of a suggestion's faults that they let pass."""
    nudges: float = 0
    """The share of the right boxes that they move a little."""
    stamps: bool = False

    def answer(self, scene, shown, rng):
        """`shown` are the suggested items with their ids, or none."""
        if shown and self.stamps:
            return shown
        kept = [
            _by_hand(item, rng) if rng.random() < self.nudges else item
            for item, plain in zip(shown, scene.suggested, strict=False)
            if plain in scene.true or rng.random() < self.sway
        ]
        lacking = [
            item for item in scene.true if not shown or (item not in scene.suggested and rng.random() > self.sway)
        ]
        noticed = (item for item in lacking if rng.random() > self.oversights)
        return kept + [_by_hand(item, rng) | {"id": f"own-{place}"} for place, item in enumerate(noticed)]


def _by_hand(item, rng):
    value = item["value"]
    return item | {"value": value | {key: value[key] + rng.uniform(0.2, 1) for key in "xy" if key in value}}


def work_through(stored, scenes, team, seed):
    """Annotators are numbered from 1. A tenth of the tasks go blind to two of them, and a tenth are the random lane."""
    save_state(stored.engine, 1, structs.replace(stored.desk.stored.state, means=MEANS))
    rng, page, suggestions = random.Random(seed), [], []
    for place, scene in enumerate(scenes):
        task, lane = stored.task(), ("audit", "random", *["uncertain"] * 8)[place % 10]
        key, score = f"key-{task.id}", 0.1 if lane == "audit" else 0.7
        made = ledger.Suggestion(
            key=key,
            project_uid=stored.project.uid,
            task=task.id,
            content=0,
            lane=lane,
            withheld=lane == "audit",
            result=keyed(scene.suggested, key),
            confidence=scene.confidence,
            probabilities={},
            model=1,
            score=score,
        )
        row = Prediction(id=task.id, created_at=task.created_at, result=made.shown, model_version=VERSION, score=score)
        given = tuple(
            structs.replace(stored.answer(who + 1, ""), result=team[who].answer(scene, made.shown, rng))
            for who in rng.sample(range(len(team)), min(len(team), 1 + made.withheld))
        )
        suggestions.append(made)
        page.append(structs.replace(task, predictions=(row,), annotations=given, overlap=len(given), is_labeled=True))
    ledger.record(stored.engine, suggestions)
    stored.put(*page)
