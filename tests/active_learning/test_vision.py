import json
import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from active_learning.features import unpack
from active_learning.vision.findings import findings_in
from active_learning.vision.naming import labels_of
from active_learning.vision.pictures import open_picture
from active_learning.vision.sources import find_model
from ls_bridge.config import Choice
from ls_bridge.errors import InputError
from tests.active_learning.photos import as_file, require_vision

NOISE = Image.fromarray(np.random.default_rng(0).integers(256, size=(20, 40, 3), dtype=np.uint8))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_as_its_exif_says(orientation, tmp_path):
    (file := tmp_path / "photo.png").write_bytes(as_file(NOISE, "PNG", orientation))
    assert open_picture(file.read_bytes()).tobytes() == ImageOps.exif_transpose(Image.open(file)).tobytes()


def test_formats_are_turned_as_in_chromium(page):
    xmp = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'
    files = [as_file(NOISE, kind, orientation=6) for kind in ("JPEG", "PNG", "WEBP", "AVIF")]
    files += [
        as_file(NOISE, xmp=xmp),
        as_file(NOISE, exif=b"Exif\0\0damaged"),
        as_file(NOISE, "GIF"),
        as_file(NOISE, "BMP"),
    ]
    size = """async bytes => {
        const image = new Image(); image.src = URL.createObjectURL(new Blob([new Uint8Array(bytes)]));
        await image.decode(); return [image.naturalWidth, image.naturalHeight] }"""
    assert [list(open_picture(body).size) for body in files] == [page.evaluate(size, list(body)) for body in files]


@pytest.mark.parametrize(
    ("mode", "colour", "options", "shown"),
    [
        ("RGBA", (0, 0, 0, 0), {"kind": "PNG"}, (255, 255, 255)),
        ("LA", (0, 128), {"kind": "PNG"}, (127, 127, 127)),
        ("P", 0, {"kind": "GIF", "transparency": 0}, (255, 255, 255)),
        ("I;16", 0x4000, {"kind": "PNG"}, (64, 64, 64)),
        ("1", 1, {"kind": "PNG"}, (255, 255, 255)),
        ("CMYK", (255, 0, 0, 0), {}, (0, 255, 255)),
    ],
)
def test_every_mode_becomes_the_colour_on_screen(mode, colour, options, shown):
    assert open_picture(as_file(Image.new(mode, (8, 8), colour), **options)).getpixel((4, 4)) == shown


def test_a_large_photo_is_shrunk_in_proportion():
    assert open_picture(as_file(Image.new("RGB", (4000, 3000)), orientation=6)).size == (1000, 1333)


def png_that_claims(side):
    body = as_file(NOISE, "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + body[24:29]
    return body[:12] + header + struct.pack(">I", zlib.crc32(header)) + body[33:]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (b"", "holds no image"),
        (b"<html>Log in</html>", "holds no image"),
        (as_file(NOISE, "TIFF"), "holds no image"),
        (as_file(NOISE, "PNG")[:500], "damaged or cut short"),
        (png_that_claims(9000), "80 million pixels"),
        (png_that_claims(100_000), "80 million pixels"),
    ],
    ids=["empty", "page", "tiff", "cut", "large", "bomb"],
)
def test_what_is_no_picture_is_refused_with_its_reason(body, reason):
    with pytest.raises(InputError, match=reason):
        open_picture(body)


@pytest.mark.parametrize(
    ("choice", "found"),
    [
        (Choice("Traffic_Lights", "Traffic_Lights"), ["traffic light"]),
        (Choice("BUSES", "BUSES"), ["bus"]),
        (Choice("Ski", "Ski"), ["skis"]),
        (Choice("car", "Voiture"), ["car"]),
        (Choice("3", "Car"), ["car"]),
        (Choice("Pedestrians", "Pedestrians"), ["person"]),
        (Choice("Vehicle", "Vehicle"), ["car", "bus"]),
        (Choice("Spieler", "Spieler", predicted=("Person",)), ["person"]),
        (Choice("Carpet", "Carpet"), []),
        (Choice("N/A", "N/A"), []),
        (Choice("?", "?"), []),
    ],
)
def test_classes_are_found_by_name(choice, found):
    classes = ["N/A", "", "person", "car", "bus", "traffic light", "skis"]
    assert [name for name, label in zip(classes, labels_of(classes, [choice]), strict=True) if label == 0] == found


def test_predicted_values_outrank_a_name():
    assert labels_of(["car"], [Choice("Car", "Car"), Choice("Taxi", "Taxi", predicted=("car",))]) == [1]


def test_a_class_that_coco_numbers_but_never_shows_is_unknown():
    classes = ["person" if index == 1 else "door" if index == 71 else "other" for index in range(90)]
    assert 0 not in labels_of([*classes, "toothbrush"], [Choice("Door", "Door")])
    assert 0 in labels_of(classes, [Choice("Door", "Door")])


def test_a_folder_needs_safetensors_and_its_key_follows_the_weights(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"id2label": {"10": "kite", "2": "car"}}))
    for name in ("preprocessor_config.json", "pytorch_model.bin"):
        (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match=r"It needs .*model\.safetensors"):
        find_model(str(tmp_path))
    (tmp_path / "model.safetensors").write_text("first")
    first = find_model(str(tmp_path))
    assert (first.classes[2], first.classes[10]) == ("car", "kite")
    (tmp_path / "model.safetensors").write_text("trained anew")
    assert find_model(str(tmp_path)).key != first.key
    (tmp_path / "config.json").write_text("{")
    with pytest.raises(InputError, match="can't be read"):
        find_model(str(tmp_path))


def test_a_name_that_is_no_model_is_refused():
    with pytest.raises(InputError, match="is no folder, and could not be downloaded"):
        find_model("./no/such/folder")


def test_suggesting_loads_neither_torch_nor_pillow():
    probe = (
        "import sys, backend.kinds, active_learning.vision.sources; sys.exit(bool({'torch', 'PIL'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", probe]).returncode == 0


def test_other_kinds_of_model_run(tmp_path):
    """Tiny ones with random weights: a sigmoid detector, a softmax one, and a classifier that has no pooler."""
    require_vision()
    import torch
    import transformers as library

    from active_learning.vision.eyes import Eyes

    def saved(name, model, processor):
        model.save_pretrained(tmp_path / name)
        processor.save_pretrained(tmp_path / name)
        return find_model(str(tmp_path / name))

    torch.manual_seed(0)
    small = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    sizes = {"size": {"shortest_edge": 64, "longest_edge": 512}}
    vit = library.ViTForImageClassification(library.ViTConfig(**small))
    encoder = saved("vit", vit, library.ViTImageProcessorPil())
    yolos = library.YolosForObjectDetection(library.YolosConfig(**small, num_labels=2, num_detection_tokens=5))
    backbone = library.ResNetConfig(embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4, out_indices=[4])
    shape = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "num_queries": 5, "num_labels": 2}
    sigmoid = library.ConditionalDetrForObjectDetection(
        library.ConditionalDetrConfig(backbone_config=backbone, **shape)
    )
    # All scores are even: a third each among two classes and "nothing", or a half each.
    for layer in (yolos.class_labels_classifier.layers[-1], sigmoid.class_labels_classifier):
        torch.nn.init.zeros_(layer.weight), torch.nn.init.zeros_(layer.bias)
    detectors = {
        np.log(1 / 2 / (85 / 15)): saved("yolos", yolos, library.YolosImageProcessorPil(**sizes)),
        np.log(60 / 40): saved("sigmoid", sigmoid, library.ConditionalDetrImageProcessorPil(**sizes)),
    }
    pictures, vectors = [NOISE, Image.new("RGB", (1, 1)), Image.new("RGB", (1333, 1))], []
    for lead, detector in detectors.items():
        found = unpack(Eyes(encoder, detector, 1).describe(pictures))
        vectors.append(found.vectors)
        assert [findings_in(detail)["lead"][0] for detail in found.details] == pytest.approx([lead] * 3, abs=0.01)
    assert np.array_equal(*vectors)
    assert np.linalg.norm(vectors[0], axis=1) == pytest.approx(1, abs=0.01)
    with pytest.raises(InputError, match=r"The detector .*vit can't be run"):
        Eyes(None, encoder, 1)
