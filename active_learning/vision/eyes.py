"""Running a frozen image encoder and an object detector. This is the one module that loads torch."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch  # type: ignore[import-not-found, unused-ignore]
import transformers  # type: ignore[import-not-found, unused-ignore]
from PIL import Image

from active_learning.features import Packed, Vectors, pack, unit_length
from active_learning.vision.findings import LOWEST_SCORE, as_detail
from active_learning.vision.sources import ModelSource
from ls_bridge.errors import InputError

_USUAL_OF_SOFTMAX = 0.85
_USUAL_OF_SIGMOID = 0.4
_SHORTEST_SIDE = 32
_MOST_OBLONG = 8
_LOCAL = {"local_files_only": True, "trust_remote_code": False}

_RESNET_DEPTHS = {"resnet50": [3, 4, 6, 3], "resnet101": [3, 4, 23, 3]}
_RESNET_PARTS = {
    "downsample.0": "shortcut.convolution",
    "downsample.1": "shortcut.normalization",
    **{f"conv{step + 1}": f"layer.{step}.convolution" for step in range(3)},
    **{f"bn{step + 1}": f"layer.{step}.normalization" for step in range(3)},
}
_RESNET_NAMES = {
    r"\.model\.conv1\.": ".model.embedder.embedder.convolution.",
    r"\.model\.bn1\.": ".model.embedder.embedder.normalization.",
} | {
    rf"\.model\.layer{stage + 1}\.(\d+)\.{old}\.": rf".model.encoder.stages.{stage}.layers.\1.{new}."
    for stage in range(4)
    for old, new in _RESNET_PARTS.items()
}
"""From timm's names for the weights of a ResNet to those of transformers."""


class Eyes:
    """Loading takes seconds, and raises InputError if a model can't be run."""

    def __init__(self, encoder: ModelSource | None, detector: ModelSource | None, threads: int) -> None:
        torch.set_num_threads(threads)
        log: Any = transformers.logging
        log.set_verbosity_error()  # what matters in its reports is raised
        log.disable_progress_bar()
        self._encode = _Encoder(encoder) if encoder else None
        self._detect = _Detector(detector) if detector else None

    def describe(self, pictures: Sequence[Image.Image]) -> list[Packed]:
        """Without an encoder the vectors are empty, and without a detector the details."""
        # One at a time: a batch is hardly faster on a CPU, and its padding would change what a detector finds.
        return [
            pack(self._encode(one) if self._encode else np.zeros(0, np.float32), (), self._detail(one))
            for one in map(_in_proportion, pictures)
        ]

    def _detail(self, picture: Image.Image) -> bytes:
        return self._detect(picture) if self._detect else b""


class _Encoder:
    def __init__(self, source: ModelSource) -> None:
        self._title = f"image encoder {source.name}"
        with _running(self._title):
            self._processor = _processor(source)
            self._model, missing = _load(transformers.AutoModel, source)
            self._has_pooler = not missing  # a classifier's checkpoint comes without one
            _require([name for name in missing if "pooler" not in name])
        self(Image.new("RGB", (_SHORTEST_SIDE, _SHORTEST_SIDE)))

    def __call__(self, picture: Image.Image) -> Vectors:
        with _running(self._title), torch.inference_mode():
            whole = {}
            if getattr(self._processor, "do_center_crop", False):  # what decides the label may be near an edge
                side = self._processor.crop_size
                picture = picture.resize((side["width"], side["height"]), Image.Resampling.BICUBIC)
                whole = {"do_resize": False, "do_center_crop": False}
            run = getattr(self._model, "get_image_features", self._model)
            output = run(**self._processor(images=picture, return_tensors="pt", **whole))
            pooled = output.get("pooler_output") if self._has_pooler else None
            vector = output.last_hidden_state[:, 0] if pooled is None else pooled
            found: Vectors = unit_length(vector.reshape(1, -1).numpy())[0]
            return found


class _Detector:
    def __init__(self, source: ModelSource) -> None:
        self._title = f"detector {source.name}"
        with _running(self._title):
            self._processor = _processor(source)
            self._model, missing = _load(transformers.AutoModelForObjectDetection, source)
            _require(missing)

    def __call__(self, picture: Image.Image) -> bytes:
        with _running(self._title), torch.inference_mode():
            output = self._model(**self._processor(images=picture, return_tensors="pt"))
            [found] = self._processor.post_process_object_detection(
                output, threshold=LOWEST_SCORE, target_sizes=[picture.size[::-1]]
            )
            is_softmax = output.logits.shape[-1] > self._model.config.num_labels  # it has a class for "nothing"
            corners = found["boxes"].numpy() / np.tile(picture.size, 2)
            usual = _USUAL_OF_SOFTMAX if is_softmax else _USUAL_OF_SIGMOID
            return as_detail(found["labels"].numpy(), found["scores"].numpy(), corners, usual)


@contextmanager
def _running(title: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # torch and transformers have no common base for their errors
        reason = " ".join(str(error).split())[:300].rstrip(".")
        raise InputError(f"The {title} can't be run: {reason}. Mend that, or name another model.") from error


def _processor(source: ModelSource) -> Any:
    # Pillow's, so that items are the same with torchvision and without.
    loader: Any = transformers.AutoImageProcessor
    return loader.from_pretrained(source.folder, backend="pil", **_LOCAL)


def _load(loader: Any, source: ModelSource) -> tuple[Any, list[str]]:
    """Also the names of the weights that the files lack."""
    configs: Any = transformers.AutoConfig
    config, names = configs.from_pretrained(source.folder, **_LOCAL), None
    backbone = getattr(config, "backbone_config", None)
    depths = _RESNET_DEPTHS.get(getattr(backbone, "backbone", ""))
    if backbone and depths and getattr(backbone, "output_stride", None) in (None, 32):
        # DETR asks for timm's ResNet, and so for torchvision. The one in transformers computes the same.
        config.backbone_config = configs.for_model("resnet", depths=depths, out_indices=list(backbone.out_indices))
        names = _RESNET_NAMES
    model, report = loader.from_pretrained(
        source.folder,
        config=config,
        key_mapping=names,
        dtype=torch.float32,
        use_safetensors=True,
        output_loading_info=True,
        **_LOCAL,
    )
    return model, sorted(report["missing_keys"])


def _require(missing: Sequence[str]) -> None:
    if missing:
        raise ValueError(f"its files lack weights that such a model needs, such as {missing[0]}")


def _in_proportion(picture: Image.Image) -> Image.Image:
    """Stretch a sliver, which a model's own resizing would make huge or empty. Boxes are in fractions, and so hold."""
    least = max(_SHORTEST_SIDE, max(picture.size) // _MOST_OBLONG)
    return picture.resize((max(picture.width, least), max(picture.height, least)))
