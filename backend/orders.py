"""What `serve` tells its worker. It goes through a pipe, since other users can read a command line."""

from msgspec import Struct

from active_learning.encoders import EncoderSource
from backend.settings import Settings


class Orders(Struct, frozen=True):
    settings: Settings
    source: EncoderSource
    log_level: int
