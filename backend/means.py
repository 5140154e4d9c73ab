"""What the worker has at hand for a project, besides the text encoder. It decides which controls get suggestions."""

from msgspec import Struct

UPSTREAM = "the upstream backend"
"""What `status` gives as the encoder where we have none at work."""


class Means(Struct, frozen=True, kw_only=True):
    image_encoder: str = ""
    """Its name and revision, if it is ready and the project needs it. So for the detector."""
    detector: str = ""
    detector_classes: tuple[str, ...] = ()
    lack: str = "its model is fetched once the project is connected"
    """Why either is missing, as the end of a sentence."""
    upstream: str = ""
    """A name for the other backend that gives the suggestions, which does not give away its address."""
