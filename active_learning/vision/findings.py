"""What a detector found in a picture, as it is kept in the item's detail."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

Findings = NDArray[np.void]
"""The surest first. `corners` are left, top, right and bottom, in fractions of the picture's sides.

`lead` is the score's distance from the usual cut-off of such a detector, in log odds, so that all kinds compare.
"""

LOWEST_SCORE = 0.05
_MOST = 300
_ROW = np.dtype([("kind", "<u2"), ("lead", "<f2"), ("corners", "<f4", 4)])


def as_detail(classes: ArrayLike, scores: ArrayLike, corners: ArrayLike, usual_cut_off: float) -> bytes:
    """Boxes are cut to the picture, and dropped if nothing is left of them."""
    rows = np.empty(np.size(scores), _ROW)
    rows["kind"], rows["corners"] = classes, np.reshape(corners, (-1, 4)).clip(0, 1)
    rows["lead"] = special.logit(np.clip(scores, 1e-5, 1 - 1e-5)) - special.logit(usual_cut_off)
    rows = rows[(rows["corners"][:, 2:] > rows["corners"][:, :2]).all(axis=1) & np.isfinite(rows["lead"])]
    return bytes(rows[np.argsort(-rows["lead"], kind="stable")[:_MOST]])


def findings_in(detail: bytes) -> Findings:
    return np.frombuffer(detail, _ROW)
