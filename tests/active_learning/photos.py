"""Pictures for tests, made from the sample photos that matplotlib and scikit-learn install."""

import os
from io import BytesIO

import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from PIL import ExifTags, Image
from sklearn.datasets import load_sample_image

from active_learning.vision.sources import is_installed

PORTRAIT = (0.6, 0.25, 0.85, 1)
"""Where the photo of a person lies in `scene`: left, top, right and bottom."""


def require_vision():
    if not is_installed():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the vision extra is not installed; run .ci/vision")


def scene():
    canvas = Image.new("RGB", (1000, 400), "grey")
    canvas.paste(Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)).resize((250, 300)), (600, 100))
    return canvas


def crops(name, count):
    """Of the photo "flower" or "china"."""
    photo, corners = (
        Image.fromarray(load_sample_image(f"{name}.jpg")),
        np.random.default_rng(0).integers(120, size=(count, 2)),
    )
    return [photo.crop((left + 50, top, left + 400, top + 300)) for left, top in corners.tolist()]


def as_file(picture, kind="JPEG", orientation=None, **options):
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][ExifTags.Base.Orientation] = orientation
    picture.save(buffer := BytesIO(), kind, **options)
    return buffer.getvalue()
