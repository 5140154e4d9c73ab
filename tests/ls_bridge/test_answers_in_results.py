"""Reading one control's answer out of a result, which may hold anything."""

import pytest

from ls_bridge.config import parse_config
from ls_bridge.results import answer

CONFIG = parse_config("""<View><Text name="body" value="$text"/>
<Choices name="topic" toName="body"><Choice value="a"/><Choice value="b"/>
  <Choices name="why" toName="body" choice="multiple" visibleWhen="choice-selected"><Choice value="c"/></Choices>
</Choices>
<Choices name="tags" toName="body" choice="multiple"/><Taxonomy name="kind" toName="body"/>
<Rating name="stars" toName="body" maxRating="7"/><Number name="count" toName="body"/>
<TextArea name="gist" toName="body"/><Pairwise name="better" toName="body,body"/></View>""")
CONTROLS = {control.name: control for control in CONFIG.controls}


def test_a_control_inside_another_keeps_its_own_choices():
    assert (CONTROLS["topic"].labels, CONTROLS["why"].labels) == (("a", "b"), ("c",))


def test_a_rating_knows_its_stars():
    assert (CONTROLS["stars"].max_rating, CONTROLS["count"].max_rating) == (7, None)


@pytest.mark.parametrize(
    ("control", "value", "expected"),
    [
        ("topic", {"choices": ["a"]}, "a"),
        ("topic", {"choices": [3]}, "3"),
        ("topic", {"choices": []}, None),
        ("topic", "a", None),
        ("tags", {"choices": ["b", "a"]}, {"a", "b"}),
        ("tags", None, set()),
        ("why", None, None),
        ("kind", {"taxonomy": [["animal", "cat"], ["plant"]]}, {("animal", "cat"), ("plant",)}),
        ("kind", {"taxonomy": [[]]}, None),
        ("stars", {"rating": 4}, 4),
        ("stars", {"rating": 0}, None),
        ("count", {"number": 0}, 0),
        ("count", {"number": "2.5"}, 2.5),
        ("count", {"number": "nan"}, None),
        ("gist", {"text": ["One", "Two "]}, "One\nTwo"),
        ("gist", {"text": [" "]}, None),
        ("better", {"selected": "left"}, "left"),
        ("better", {"selected": "none"}, None),
    ],
)
def test_answers(control, value, expected):
    assert answer([{"from_name": "other"}, {"from_name": control, "value": value}], CONTROLS[control]) == expected
