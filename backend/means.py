"""What the worker has at hand for a project, besides the text encoder. It decides which controls get suggestions."""

from msgspec import Struct


class Means(Struct, frozen=True, kw_only=True):
    image_encoder: str = ""
    """Its name and revision, if it is ready and the project needs it. So for the detector."""
    detector: str = ""
    detector_classes: tuple[str, ...] = ()
    lack: str = "the image models are not ready yet"
    """Why either is missing, as the end of a sentence."""
    has_upstream: bool = False
