"""A worker's help with encoding the texts of other workers' projects. Their learners find the vectors in the store."""

from contextlib import suppress

from filelock import Timeout

from backend.desk import Desk
from backend.learning.encoding import Encoding
from backend.store.schema import NO_CONTENT
from backend.store.tallies import load_tally
from backend.workplace import Workplace

_SHARDS = 16
_SECONDS = 5  # after which the labelling config is read again


def encode_a_shard(place: Workplace, project_id: int) -> bool:
    """Encode for some seconds in a shard that nobody else has, and tell whether any had work."""
    # The project's own worker begins, so there is work only while some tasks are encoded and others are not.
    if len(load_tally(place.engine, project_id).by_item_key.keys() - {NO_CONTENT}) < 2:
        return False
    desk = Desk.open(place.engine, place.settings, project_id)
    if desk.question is None or not desk.question.is_text or desk.question.has_links:
        return False
    encoding = Encoding(desk.mirror, desk.question, place.encoder, place.source.key)
    for shard in ((number, _SHARDS) for number in range(_SHARDS)):
        with suppress(Timeout), place.folder.lock(f"encode-{project_id}-{shard[0]}").acquire(timeout=0):
            if any(encoding.unencoded(1, answered=answered, shard=shard) for answered in (True, False)):
                encoding.encode_some(_SECONDS, shard)
                return True
    return False
