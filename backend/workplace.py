"""What all projects of a worker share."""

from dataclasses import dataclass

from sqlalchemy import Engine

from active_learning.encoders import Encoder, EncoderSource
from backend.data_folder import DataFolder
from backend.settings import Settings
from backend.web.access import Access
from ls_bridge.client import Client


@dataclass(frozen=True, slots=True)
class Workplace:
    settings: Settings
    folder: DataFolder
    engine: Engine
    client: Client
    access: Access
    source: EncoderSource
    encoder: Encoder
