"""Someone else's model: it marks the cities that it knows, and learns more from the answers that it is told."""

import json
import re
from pathlib import Path

from label_studio_ml.model import LabelStudioMLBase

TOLD = Path("told.jsonl")


class Cities(LabelStudioMLBase):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        Path("token").write_text(self.access_token or "")

    def predict(self, tasks, context=None, **kwargs):
        if context:
            return [{"result": [span(tasks[0]["data"]["text"], 0, context["end"])]}]
        answers = [json.loads(line) for line in TOLD.read_text().splitlines()] if TOLD.exists() else []
        known = {"Oslo", *(item["value"]["text"] for answer in answers for item in answer["result"])}
        return [predicted(task["data"], known) for task in tasks]

    def fit(self, tasks, event=None, data=None, **kwargs):
        with TOLD.open("a") as file:
            file.write(json.dumps(data["annotation"]) + "\n")
        return {"trained": True}


def predicted(data, known):
    words = (word for word in re.finditer(r"\w+", data["text"]) if word[0] in known)
    return {"result": [span(data["text"], *word.span()) for word in words], "score": data["sureness"]}


def span(text, start, end):
    value = {"start": start, "end": end, "text": text[start:end], "labels": ["city"]}
    return {"from_name": "place", "to_name": "text", "type": "labels", "value": value}
