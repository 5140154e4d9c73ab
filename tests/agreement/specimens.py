"""A small sound file of each format that we read, and strategies that damage them."""

import json

from hypothesis import strategies as st

CONFIG = """<View><Text name="body" value="$text"/><Image name="photo" value="$photo"/>
<Choices name="topic" toName="body"><Choice value="Alpha" alias="a" hint="First"/><Choice value="b"/></Choices>
<View visibleWhen="choice-selected" whenTagName="topic" whenChoiceValue="Alpha">
<Choices name="tags" toName="body" choice="multiple"><Choice value="a"/><Choice value="b"/></Choices></View>
<Taxonomy name="tree" toName="body"><Choice value="a"><Choice value="b"/></Choice><Choice value="b"/></Taxonomy>
<Rating name="stars" toName="body" maxRating="5"/><Number name="size" toName="body"/>
<TextArea name="note" toName="body"/><Labels name="span" toName="body"><Label value="a"/><Label value="b"/></Labels>
<RectangleLabels name="box" toName="photo"><Label value="a"/><Label value="b"/></RectangleLabels>
<PolygonLabels name="outline" toName="photo"><Label value="a"/></PolygonLabels>
<EllipseLabels name="oval" toName="photo"><Label value="a"/></EllipseLabels>
<KeyPointLabels name="dot" toName="photo"><Label value="a"/></KeyPointLabels>
<BrushLabels name="mask" toName="photo"><Label value="a"/></BrushLabels></View>"""


def brush(runs):
    """The editor's packing of runs of (pixels, painted)."""
    bits = f"{4 * sum(pixels for pixels, _ in runs):032b}{7:05b}" + f"{15:04b}" * 4
    bits += "".join(f"111{4 * pixels - 1:016b}{255 * painted:08b}" for pixels, painted in runs)
    return list(int(bits + "0" * (-len(bits) % 8), 2).to_bytes(-(-len(bits) // 8)))


def _values(label, shift):
    return {
        "topic": ("choices", {"choices": [label]}),
        "tags": ("choices", {"choices": sorted({label, "b"})}),
        "tree": ("taxonomy", {"taxonomy": [[label, "b"]]}),
        "stars": ("rating", {"rating": 1 + shift}),
        "size": ("number", {"number": 1.5 * shift}),
        "note": ("textarea", {"text": [f"{label} note"]}),
        "span": ("labels", {"start": shift, "end": 9, "text": label, "labels": [label]}),
        "box": ("rectanglelabels", {"x": shift, "y": 5, "width": 40, "height": 30, "rotation": 0}),
        "outline": ("polygonlabels", {"points": [[shift, 5], [60, 10], [30, 70]]}),
        "oval": ("ellipselabels", {"x": 50, "y": 40 + shift, "radiusX": 10, "radiusY": 20, "rotation": 30}),
        "dot": ("keypointlabels", {"x": 20 + shift, "y": 20, "width": 0.5}),
        "mask": ("brushlabels", {"format": "rle", "rle": brush([(10 + shift, 0), (20, 1), (18 - shift, 0)])}),
    }


CONTROLS = list(_values("a", 0))


def result(controls, label, shift):
    items = []
    for name, (kind, value) in _values(label, shift).items():
        on_photo = kind.endswith("labels") and kind != "labels"
        item = {"id": name, "from_name": name, "to_name": "photo" if on_photo else "body", "type": kind, "value": value}
        if on_photo:
            item |= {"original_width": 8, "original_height": 6, "value": value | {kind: [label]}}
        items += [item] * (name in controls)
    return items


def export(controls, labels="ab", people=("ana", "ben", "cy"), text="Mail"):
    def annotation(task, person):
        times = dict.fromkeys(("created_at", "updated_at"), f"2026-01-0{task}T09:0{person}:00.5Z")
        who = {"completed_by": {"id": person + 1, "email": people[person]}, "updated_by": person + 1}
        given = result(controls, labels[(task + person * task // 3) % 2], person)
        about = {"id": 10 * task + person, "lead_time": 3.5, "parent_prediction": task if task > 2 else None}
        return about | who | times | {"result": given, "was_cancelled": False}

    return [
        {
            "id": task,
            "data": {"text": f"{text} {task}", "photo": f"/data/upload/1/{task}.png"},
            "annotations": [annotation(task, person) for person in range(len(people))],
            "predictions": [{"id": task, "result": result(controls, labels[0], 0), "score": 0.7, "model_version": "m"}]
            * (task > 2),
        }
        for task in range(1, 5)
    ]


def flat_export(control):
    """JSON-MIN."""
    return [
        task["data"]
        | {"id": task["id"], "annotator": row["completed_by"]["id"], "annotation_id": row["id"]}
        | {"created_at": row["created_at"], control: [item["value"] for item in row["result"]]}
        for task in export([control])
        for row in task["annotations"]
    ]


def coco(geometry, labels="ab", people=("ana", "ben"), text="photo"):
    def shape(shift):
        return {
            "box": {"bbox": [shift, 1, 4, 3]},
            "polygon": {"segmentation": [[shift, 0, 6, 1, 3, 5]]},
            "runs": {"segmentation": {"size": [6, 8], "counts": [10 + shift, 20, 18 - shift]}},
            "packed": {"segmentation": {"size": [6, 8], "counts": f"{shift + 2}d0"}},
            "keypoints": {"keypoints": [shift, 1, 2, 5, 4, 2, 0, 0, 0], "bbox": [0, 0, 7, 5]},
        }[geometry]

    return {
        "images": [
            {"id": image, "width": 8, "height": 6, "file_name": f"{text}{image}", "rater_list": list(people)}
            for image in range(3)
        ],
        "annotations": [
            {"image_id": image, "category_id": (image * shift) % 2, "rater_id": person} | shape(shift)
            for image in range(3)
            for shift, person in enumerate(people)
        ],
        "categories": [{"id": number, "name": name} for number, name in enumerate(labels)],
    }


def lidc():
    def nodule(shift):
        return {
            "contours": [{"z_position": z, "points": [[shift, 0], [6, 1], [3, 5]], "inclusion": True} for z in (0, 2)]
        }

    return {scan: {"width": 8, "height": 6, "annotators": {"1": [nodule(0)], "2": [nodule(1)]}} for scan in "xy"}


TABLES = [
    "item,annotator,label\n1,ana,a\n1,ben,a\n2,ana,b\n2,ben,a\n3,ana,b\n3,ben,b\n",
    "Title\n\nitem;ana;ben\n1;1,5;2\n2;3;3\n3;4;2,5\ntotal;8,5;7,5\n",
    "row no,ana,ben\n1,2,2\n2,1,1\n3,2,1\n4,1,1\n",
    'annotator\tx\ty\tz\nana\t["a"]\t["a","b"]\t[]\nben\t["a"]\t["b"]\t["b"]\n',
    "id,annotator,annotation_id,text,topic\n1,1,1,one,a\n1,2,2,one,b\n2,1,3,two,b\n2,2,4,two,b\n",
]
YOLO = {
    "ana/1.txt": "0 0.5 0.5 0.2 0.2\n1 0.1 0.1 0.9 0.1 0.5 0.8\n",
    "ben/1.txt": "0 0.5 0.52 0.2 0.2\n",
    "data.yaml": "names:\n  0: cat\n  1: dog\n",
}

_NUMBERS = [0, -1, 1, 0.5, 255, 1e-320, 1e-12, 1e14, 1e308, -1e308, 2**31, 2**63, -(2**63) - 1, 10**400]
_WORDS = [
    "",
    " ",
    "a",
    "0",
    "-1",
    "nan",
    "inf",
    "1e999",
    "1e308",
    "²",
    "٣",
    "9" * 30,
    "9" * 5000,
    "\0",
    "\x1b[2J",
    "\ud800",
]
_TIMES = ["0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00", "2026-01-01"]
_MARKS = [*"\n\r\t,;|\"'[]{}<>&/=$:#*", "[" * 2000, "total", "item", "label", "annotator", "<!--", "&#0;", "</View>"]
odd_values = st.recursive(
    st.sampled_from([None, True, *_NUMBERS, *_WORDS, *_TIMES]),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(st.sampled_from(["x", "id", "start", "choices", "points", "labels"]), inner, max_size=2)
    ),
    max_leaves=4,
)


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


@st.composite
def damaged_json(draw, document):
    """Values are replaced, dropped or doubled: in one place, or wherever they stand under one key."""
    text = json.dumps(document)
    for _ in range(draw(st.integers(1, 2))):
        document = json.loads(text)
        if not (places := list(_places(document))):
            break
        key = draw(st.sampled_from(list(dict.fromkeys(key for _, key in places))))
        parents = [parent for parent, own in places if own == key]
        if isinstance(key, int) or draw(st.booleans()):
            parents = [draw(st.sampled_from(parents))]
        how, value = draw(st.sampled_from(["replace"] * 4 + ["drop", "double"])), draw(odd_values)
        for parent in parents:
            if how == "drop":
                del parent[key]
            else:
                old = parent[key]
                parent[key] = value if how == "replace" else old * 2 if isinstance(old, list) else [old]
        text = json.dumps(document)
    return text


@st.composite
def damaged_text(draw, text):
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        old, new = text[start : start + draw(st.integers(0, 6))], draw(st.sampled_from([*_WORDS, *_MARKS]))
        everywhere = old and len(text) < 3000 and draw(st.booleans())
        text = text.replace(old, new) if everywhere else text[:start] + new + text[start + len(old) :]
    return text
