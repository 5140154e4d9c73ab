"""Finding an image model's files, without loading it."""

import json
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from ls_bridge.errors import InputError

_CONFIG = "config.json"
_PROCESSORS = ("preprocessor_config.json", "processor_config.json")
_WEIGHTS = "model.safetensors"
_INDEX = f"{_WEIGHTS}.index.json"
_WANTED = (_CONFIG, *_PROCESSORS, _WEIGHTS, _INDEX, "model-*.safetensors")
_NEEDED = f"It needs {_CONFIG}, {_PROCESSORS[0]} and {_WEIGHTS}, as `save_pretrained` of transformers writes them."


@dataclass(frozen=True, slots=True)
class ModelSource:
    name: str
    folder: str
    revision: str
    classes: tuple[str, ...]
    """A detector's, by index."""

    @property
    def key(self) -> str:
        """Items are comparable only under one key."""
        return f"{self.name}@{self.revision}"


def is_installed() -> bool:
    """Whether the `vision` extra is."""
    return all(find_spec(package) for package in ("PIL", "torch", "transformers"))


def find_model(name: str) -> ModelSource:
    """Find a model by folder or hub name, downloading it once. Neither code nor pickled weights are taken."""
    is_local = (folder := Path(name).expanduser()).is_dir()
    try:
        folder = folder.resolve() if is_local else _download(name)
        if not (weights := _weights_in(folder)):
            raise InputError(f"{name} is not an image model that labelproof can run. {_NEEDED}")
        names = {int(index): str(text) for index, text in _read(folder / _CONFIG).get("id2label", {}).items()}
    except InputError:
        raise
    except (OSError, ValueError, LookupError, AttributeError) as error:
        raise InputError(f"The files of the image model {name} can't be read ({error}). {_NEEDED}") from error
    facts = weights[0].stat()  # a model trained anew is often saved over the old one
    revision = f"{facts.st_size}-{facts.st_mtime:.0f}" if is_local else folder.name
    classes = tuple(names.get(index, "") for index in range(max(names, default=-1) + 1))
    return ModelSource(name, str(folder), revision, classes)


def _read(file: Path) -> dict[str, dict[str, str]]:
    content: dict[str, dict[str, str]] = json.loads(file.read_bytes())
    return content


def _weights_in(folder: Path) -> list[Path]:
    """Empty unless the whole model is there."""
    files = _read(folder / _INDEX)["weight_map"].values() if (folder / _INDEX).is_file() else [_WEIGHTS]
    weights = sorted({folder / file for file in files})
    has_processor = any((folder / file).is_file() for file in _PROCESSORS)
    return weights if has_processor and all(map(Path.is_file, [folder / _CONFIG, *weights])) else []


def _download(name: str) -> Path:
    """The model's folder in the hub's cache, whose name is its revision."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        # The cache comes first, so that a start needs no network and the items stay those of one revision.
        cached = try_to_load_from_cache(name, _CONFIG)
        if isinstance(cached, str) and _weights_in(Path(cached).parent):
            return Path(cached).parent
        return Path(snapshot_download(name, allow_patterns=list(_WANTED)))
    except Exception as error:  # the hub's client lets its HTTP library's errors through
        raise InputError(
            f"The image model {name} is no folder, and could not be downloaded ({type(error).__name__}). Check its "
            "name and restart where huggingface.co can be reached, or name a folder that holds the model."
        ) from error
