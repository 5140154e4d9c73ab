import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from active_learning.encoders import find_encoder
from active_learning.text import describe, ngrams
from backend.settings import Settings
from ls_bridge.errors import InputError


def test_a_vector_does_not_depend_on_its_neighbours_or_the_threads(minilm):
    texts = ["short", "a much longer text " * 500, "😀", "\u200b", "half a character: \ud83d"]
    together = find_encoder(Settings().encoder).load(threads=2).encode(texts)
    assert np.array_equal(together, np.concatenate([minilm.encode([text]) for text in texts]))
    assert np.linalg.norm(together, axis=1) == pytest.approx(1)


@pytest.mark.parametrize("repeats", [60, 50_000])
def test_the_end_of_a_long_text_counts(minilm, repeats):
    start = "Thank you for your earlier message. " * repeats
    topics = ["My parcel never arrived and the courier is late. ", "I forgot my password and can't log in. "]
    likeness = minilm.encode([start + topic * 10 for topic in topics]) @ minilm.encode(topics).T
    assert likeness[0, 0] > likeness[1, 0]
    assert likeness[1, 1] > likeness[0, 1]
    word = set(ngrams("x courier"))
    assert word.intersection(ngrams(start + topics[0])) > word.intersection(ngrams(start))


def test_texts_without_spaces_leave_no_memory_behind():
    texts = ["".join(map(chr, row)) for row in np.random.default_rng(0).integers(0x4E00, 0x9FFF, (10, 1000))]
    ngrams(texts.pop())
    before = sys.getallocatedblocks()
    for text in texts:
        ngrams(text)
    assert sys.getallocatedblocks() - before < 2000  # each has that many parts


def test_a_huge_text_is_stored_in_bounded_space(minilm):
    [packed] = describe(minilm, [" ".join(map(str, range(200_000)))])
    assert len(packed) < 16_000


def test_an_encoder_can_come_from_a_folder(minilm):
    source = find_encoder(find_encoder(Settings().encoder).folder)
    assert source.problem is None
    assert np.array_equal(source.load().encode(["hello"]), minilm.encode(["hello"]))


def test_a_model_without_onnx_gives_the_vectors_of_its_onnx_form(minilm):
    from huggingface_hub import hf_hub_download

    folder = Path("model")
    folder.mkdir()
    for file in ("model.safetensors", "config.json", "tokenizer.json"):
        (folder / file).symlink_to(hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", file))
    texts = ["Where is my parcel?", "The dog bit the man, and then it ran away."]
    likeness = find_encoder("model").load().encode(texts) @ minilm.encode(texts).T
    assert likeness.diagonal().min() > 0.98  # the ONNX form is rounded to 8 bits


def test_a_folder_without_a_usable_model_is_refused():
    Path("model").mkdir()
    with pytest.raises(InputError, match="holds no encoder"):
        find_encoder("model")
    for file in ("model.onnx", "tokenizer.json"):
        Path("model", file).write_text("cut short")
    with pytest.raises(InputError, match="can't be run"):
        find_encoder("model").load()


def test_the_runtime_keeps_no_device_id_and_no_events_to_report(tmp_path):
    folder = find_encoder(Settings().encoder).folder
    script = f"from active_learning.encoders import find_encoder; find_encoder({folder!r}).load()"
    subprocess.run(
        [sys.executable, "-c", script], env={"HOME": str(tmp_path)}, cwd=Path(__file__).parents[2], check=True
    )
    assert not list(tmp_path.rglob("*onnxruntime*"))
