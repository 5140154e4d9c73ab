"""Tasks of any control, for a project in a real store."""

from msgspec import structs

from tests.backend.stored import StoredProject

TOPICS = """<View><Text name="body" value="$text"/><Choices name="topic" toName="body">
<Choice value="Refunds"/><Choice value="Delivery"/><Choice value="Account"/><Choice value="UNCLEAR"/>
</Choices></View>"""
MIXED = """<View><Text name="body" value="$text"/>
<Choices name="topic" toName="body"><Choice value="Refunds"/><Choice value="Delivery"/></Choices>
<Choices name="tags" toName="body" choice="multiple"><Choice value="a"/><Choice value="b"/><Choice value="Unclear"/>
</Choices><Rating name="stars" toName="body"/><Number name="sum" toName="body"/><DateTime name="due" toName="body"/>
</View>"""
BOXES = """<View><Image name="photo" value="$text"/><RectangleLabels name="things" toName="photo">
<Label value="cat"/><Label value="dog"/><Label value="unclear"/></RectangleLabels></View>"""


def item(name, kind, held):
    return {"id": name, "from_name": name, "to_name": "body", "type": kind, "value": {kind: held}}


def box(label, x):
    value = {"x": x, "y": 10, "width": 20, "height": 20, "rectanglelabels": [label]}
    return {"id": f"at-{x}", "from_name": "things", "to_name": "photo", "type": "rectanglelabels", "value": value}


class BallotBox(StoredProject):
    def add(self, *answers, **options):
        """Store a task. Each answer is an annotator with a label or a whole result."""
        task = self.task([(who, given if isinstance(given, str) else "") for who, given in answers], **options)
        annotations = tuple(
            made if isinstance(given, str) else structs.replace(made, result=given)
            for made, (_, given) in zip(task.annotations, answers, strict=True)
        )
        self.put(task := structs.replace(task, annotations=annotations))
        return task
