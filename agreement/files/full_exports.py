"""Full JSON exports as they are, for readers that need more of them than a study holds."""

from collections.abc import Sequence
from pathlib import Path

from agreement.files.reader import blaming, by_owner, parse_file
from ls_bridge.errors import InputError
from ls_bridge.exports import Export


def read_exports(paths: Sequence[Path]) -> dict[str, Export]:
    """Each file once, under a name that can stand for its annotator."""
    exports = {}
    for owner, path in by_owner(paths).items():
        with blaming(str(path)):
            if not isinstance(export := parse_file(path), Export):
                raise InputError(
                    "It does not record suggestions. In Label Studio, press Export and choose JSON, "
                    "not JSON-MIN, CSV or COCO."
                )
        exports[owner] = export
    return exports
