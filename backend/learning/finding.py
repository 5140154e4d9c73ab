"""Choosing a project's learners from its labelling config, and saying why a control has none."""

from collections.abc import Sequence
from functools import lru_cache

from backend.kinds import KINDS
from backend.kinds.base import Kind
from backend.kinds.boxes import Boxing
from backend.kinds.relayed import Relaying
from backend.kinds.spans import Tagging
from backend.learning.fields import Field, Form
from backend.learning.question import Question
from backend.means import Means
from backend.settings import Choices
from ls_bridge.config import Control, LabellingConfig, Shown, parse_config
from ls_bridge.errors import InputError

_TEXT_FORMS = {"text": Form.TEXT, "hypertext": Form.MARKUP}
_NO_LEARNER = (
    "labelproof learns Choices, Taxonomy and Rating about a text or an image, Labels in a Text, and RectangleLabels. "
    "For anything else, set `upstream` to another ML backend"
)
_WAITS = "it is shown only after a region, or a choice that gets none, is selected (whenTagName must name the choice)"


@lru_cache(maxsize=256)
def find_question(
    label_config: str,
    unclear: str = Choices().unclear_label,
    means: Means = Means(),  # noqa: B008
) -> tuple[Question | None, tuple[str, ...]]:
    """The controls that we can suggest for, and a sentence on each one that gets no suggestions."""
    try:
        config = parse_config(label_config)
    except InputError as error:
        return None, (str(error),)
    if not config.controls:
        return None, ("No suggestions: the project asks no question yet. Add one under Settings → Labeling Interface.",)
    if means.upstream:
        return _relayed(config, unclear, means), ()
    found: dict[str, Kind | str] = {}
    for control in config.controls:
        found[control.name] = _kind(
            control, unclear, means, [one for one in found.values() if not isinstance(one, str)]
        )
    kinds: dict[str, Kind] = {}
    for _ in found:  # each turn admits the controls that wait for those of the last
        for name, kind in found.items():
            if not isinstance(kind, str) and all(when.control in kinds for when in kind.control.conditions):
                kinds.setdefault(name, kind)
    notes = tuple(
        f'No suggestions for "{name}": {kind if isinstance(kind, str) else _WAITS}.'
        for name, kind in found.items()
        if name not in kinds
    )
    return _question(tuple(kinds.values()), config, means) if kinds else None, notes


def image_kinds(config: LabellingConfig) -> set[object]:
    """The kinds that the controls about images would be of."""
    about_images = (one for one in config.controls if one.shown and one.shown.tag == "image" and not one.per_region)
    return {KINDS[control.tag, "image"] for control in about_images if (control.tag, "image") in KINDS}


def _relayed(config: LabellingConfig, unclear: str, means: Means) -> Question:
    controls = sorted(config.controls, key=lambda control: (control.conditional, control.per_region))
    kinds = tuple(Relaying(control, unclear, means, config, control is controls[0]) for control in controls)
    return Question(kinds, tuple(Field(name, Form.DATA, False) for name in config.fields), means.upstream)


def _kind(control: Control, unclear: str, means: Means, earlier: Sequence[Kind]) -> Kind | str:
    """Or else why there is none."""
    if control.per_region:
        return "it is asked about each region or item"
    shown = control.shown
    if shown is None or not shown.fields or (control.tag, shown.tag) not in KINDS:
        return _NO_LEARNER
    kind = KINDS[control.tag, shown.tag](control, unclear, means)
    if _exact_object(kind) and not shown.is_verbatim:
        return f'"{shown.name}" must show one value of the task as it stands, such as value="${shown.fields[0]}"'
    if rival := next((other for other in earlier if _clash(kind, other)), None):
        return f'the model reads what "{rival.control.name}" is about, and can\'t read "{shown.name}" too'
    if shown.tag == "image" and not (means.detector if isinstance(kind, Boxing) else means.image_encoder):
        return means.lack
    return kind.obstacle or kind


def _exact_object(kind: Kind) -> Shown | None:
    """The image or tagged text that a kind is about. A project's model reads one at most."""
    shown = kind.control.shown
    return shown if shown and (shown.tag == "image" or isinstance(kind, Tagging)) else None


def _clash(kind: Kind, other: Kind) -> bool:
    objects = {_exact_object(kind), _exact_object(other)}
    return len(objects) > 1 and (None not in objects or any(one and one.tag == "image" for one in objects))


def _question(kinds: tuple[Kind, ...], config: LabellingConfig, means: Means) -> Question:
    exact = next(filter(None, map(_exact_object, kinds)), None)
    if exact and exact.tag == "image":
        models = {means.detector if isinstance(kind, Boxing) else means.image_encoder for kind in kinds}
        return Question(kinds, (Field(exact.fields[0], Form.IMAGE, True, tuple(sorted(models))),))
    # All the text on the page, since people read it all whichever tag a control names.
    texts = (shown for shown in config.shown if shown.tag in _TEXT_FORMS)
    fields = {name: Field(name, _TEXT_FORMS[one.tag], one.from_url) for one in texts for name in one.fields}
    if exact:
        fields[exact.fields[0]] = Field(exact.fields[0], Form.TAGGED, exact.from_url)
    return Question(kinds, tuple(fields.values()))
