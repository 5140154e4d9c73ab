"""A project that asks four things about a generated note, and the right answers."""

from itertools import islice, product

from ls_bridge.config import parse_config
from ls_bridge.results import keyed, result_item

CONTROLS = """
  <Choices name="topic" toName="body">
    <Choice value="Refunds" alias="ref"/><Choice value="Delivery"/><Choice value="UNCLEAR"/></Choices>
  <Taxonomy name="carrier" toName="body" visibleWhen="choice-selected" whenTagName="topic" whenChoiceValue="Delivery">
    <Choice value="Road"><Choice value="Van"/><Choice value="Other"/></Choice>
    <Choice value="Air"><Choice value="Other"/></Choice></Taxonomy>
  <Choices name="goods" toName="body" choice="multiple">
    <Choice value="Shoes"/><Choice value="Books"/><Choice value="Lamps"/><Choice value="Unclear"/></Choices>
  <Rating name="mood" toName="body"/>"""
CONFIG = f'<View><Text name="body" value="$text"/>{CONTROLS}</View>'
LINKED = CONFIG.replace('value="$text"', 'value="$text" valueType="url"')

_TOPICS = {
    "Refund my money for": {"topic": ["ref"]},
    "A van driver delivers": {"topic": ["Delivery"], "carrier": [["Road", "Van"]]},
    "An airplane delivers": {"topic": ["Delivery"], "carrier": [["Air", "Other"]]},
}
_GOODS = {"the shoes": ["Shoes"], "the books and lamps": ["Books", "Lamps"], "the shoes and books": ["Shoes", "Books"]}
_MOODS = {"Awful, terrible service": 1, "Wonderful, lovely service": 5}


def notes(size):
    """Texts with their results."""
    controls = {control.name: control for control in parse_config(CONFIG).controls}
    found = {}
    for number, topic, goods, mood in islice(product(range(size), _TOPICS, _GOODS, _MOODS), size):
        answers = _TOPICS[topic] | {"goods": _GOODS[goods], "mood": _MOODS[mood]}
        items = [result_item(controls[name], {controls[name].tag: value}, "") for name, value in answers.items()]
        found[f"{topic} {goods}. {mood}. Order {number}"] = keyed(items, "own")
    return found


def values(result):
    return {item["from_name"]: next(iter(item["value"].values())) for item in result if item["value"]}
