"""Decoding an image file into what the annotator's browser shows."""

from contextlib import suppress
from io import BytesIO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from ls_bridge.errors import InputError

MOST_PIXELS = 80_000_000
"""To decode. A JPEG is decoded at a fraction of its size, so it may have up to Pillow's own limit of 178 million."""
LONGEST_SIDE = 1333
"""Detectors look at no more."""

_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "AVIF")
_TOO_LARGE = f"holds an image of over {MOST_PIXELS // 10**6} million pixels"
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def open_picture(body: bytes) -> Image.Image:
    """In RGB, upright, and no longer than `LONGEST_SIDE`. An InputError's text ends a sentence about the link."""
    try:
        picture: Image.Image = Image.open(BytesIO(body), formats=_FORMATS)
        turn, scale = _turn(picture), min(1, LONGEST_SIDE / max(picture.size))
        size = max(1, round(picture.width * scale)), max(1, round(picture.height * scale))
        picture.draft("RGB", size)
        if picture.width * picture.height > MOST_PIXELS:
            raise Image.DecompressionBombError
        picture = _in_colour(picture).resize(size, Image.Resampling.BICUBIC, reducing_gap=2)
    except Image.DecompressionBombError as error:
        raise InputError(_TOO_LARGE) from error
    except UnidentifiedImageError as error:
        raise InputError("holds no image that labelproof can read (JPEG, PNG, WebP, GIF, BMP or AVIF)") from error
    except Exception as error:  # each decoder has errors of its own
        raise InputError("holds an image that is damaged or cut short") from error
    if picture.mode == "RGBA":
        picture = Image.alpha_composite(Image.new("RGBA", size, "white"), picture).convert("RGB")
    return picture if turn is None else picture.transpose(turn)


def _turn(picture: Image.Image) -> Image.Transpose | None:
    # Pillow's `exif_transpose` also obeys XMP, and the EXIF of a WebP, both of which Chromium ignores.
    if picture.format == "WEBP":
        return None
    with suppress(Exception):  # a browser shows the picture in spite of damaged EXIF
        exif = Image.Exif()
        exif.load(picture.info.get("exif", b""))
        return _TURNS.get(exif.get(ExifTags.Base.Orientation, 1))
    return None


def _in_colour(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith("I"):  # Pillow would clip 16 bits to 8, where a browser scales them
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    return picture.convert("RGBA" if picture.has_transparency_data else "RGB")
