"""What can happen to a saved model's file: it is written over, damaged, or written as JSON."""

import copy
import datetime
import enum
import gc
import io
import pickle
from pathlib import Path
from types import ModuleType

import joblib
import numpy as np
import pytest
import skops.io
from corpora import X_NEW, X, y
from estimators import ESTIMATORS, fit_once, outputs
from numpy.testing import assert_array_equal
from sklearn.base import clone

from sk_textgraph import LinearDGoWClassifier
from sk_textgraph._saved import files

SAVED = Path(__file__).parents[1] / "saved"
linear = ESTIMATORS["linear"]
Level = enum.IntEnum("Level", "LOW HIGH")


def mapped_arrays(model):
    """Search everything that the model refers to, however deep."""
    seen, waiting = {}, [model]
    while waiting:
        each = waiting.pop()
        if id(each) not in seen and not isinstance(each, type | ModuleType) and not callable(each):
            seen[id(each)] = each
            waiting += [each.base] if isinstance(each, np.ndarray) else gc.get_referents(each)
    return [each for each in seen.values() if isinstance(each, np.memmap)]


def test_a_model_outlives_the_file_that_it_was_mapped_from(fitted_any, tmp_path):
    joblib.dump(fitted_any, tmp_path / "model")
    loaded = joblib.load(tmp_path / "model", mmap_mode="r")
    assert not mapped_arrays(loaded)
    joblib.dump(linear().fit(X[:9], y[:9]), tmp_path / "model")
    assert_array_equal(outputs(loaded, X_NEW), outputs(fitted_any, X_NEW))


def test_a_mapped_model_learns_a_batch_and_is_saved_to_its_own_path(tmp_path):
    labels = np.unique(y, return_inverse=True)[1]  # so that classes_ is mapped too
    joblib.dump(ESTIMATORS["dgow"]().fit(X, labels), tmp_path / "model")
    model = joblib.load(tmp_path / "model", mmap_mode="r")
    assert not mapped_arrays(model)
    joblib.dump(model.partial_fit(X[:5], labels[:5]), tmp_path / "model")
    assert_array_equal(outputs(joblib.load(tmp_path / "model"), X_NEW), outputs(model, X_NEW))


@pytest.mark.parametrize("folder", sorted(SAVED.glob("format_*")), ids=lambda path: path.name)
def test_models_of_every_format_own_their_arrays(folder):
    for path in folder.rglob("*.joblib"):
        if not path.read_bytes().startswith(pickle.PROTO):  # a compressed file cannot be mapped
            continue
        saved = joblib.load(path, mmap_mode="r")
        assert not mapped_arrays(saved["model"] if isinstance(saved, dict) else saved), path


class Projection:
    def __init__(self):
        self.matrix = np.random.default_rng(0).normal(size=(26, 4))

    def encode(self, texts):
        letters = [[text.count(chr(97 + i)) for i in range(26)] for text in texts]
        return letters @ self.matrix


def test_so_does_a_users_object_among_the_parameters(tmp_path):
    joblib.dump(linear(encoder=Projection()).fit(X, y), tmp_path / "model")
    assert joblib.load(tmp_path / "model", mmap_mode="r").encoder.matrix.base is None


def load(data):
    return joblib.load(io.BytesIO(data))


def dumped(model):
    file = io.BytesIO()
    joblib.dump(model, file)
    return file.getvalue()


def test_a_flipped_bit_in_any_array_is_refused(fitted_any):
    data = pickle.dumps(fitted_any)
    arrays = [each for each in files._leaves(fitted_any._state) if isinstance(each, np.ndarray)]
    contents = [each.tobytes("A") for each in arrays if each.nbytes > 16 and each.dtype != object]
    assert contents
    for content in contents:
        damaged = bytearray(data)
        damaged[data.index(content) + len(content) // 2] ^= 1
        with pytest.raises(ValueError, match="is damaged"):
            pickle.loads(damaged)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"crude", b"crudd"),  # a word
        ("energy".encode("utf-32-le"), "energx".encode("utf-32-le")),  # a class
        (b"stop1", b"stop0"),
        (b"n_jobs\x94K\x01", b"n_jobs\x94K\x03"),
        (b"classes_", b"classer_"),
        (b"_state", b"_statd"),
        (b"checksums", b"checksumr"),
        (b"format_version\x94K\x03", b"format_version\x94K\x02"),
        (b"format_version", b"format_versioo"),
    ],
)
def test_damage_outside_the_arrays_is_refused(old, new):
    data = dumped(linear(stop_words={"stop1", "stop2"}).fit(X, y))
    assert old in data
    with pytest.raises(ValueError, match="is damaged"):
        load(data.replace(old, new, 1))


def test_a_zeroed_block_is_refused():
    data = dumped(fit_once(ESTIMATORS["dgow"]))
    for start in range(0, len(data) - 512, len(data) // 40):
        damaged = data[:start] + bytes(512) + data[start + 512 :]
        if damaged != data:
            with pytest.raises(Exception):  # noqa: B017, PT011 (pickle's own errors vary)
                load(damaged)


def test_a_checksum_depends_on_the_values_alone():
    array = np.arange(6, dtype="<f4").reshape(2, 3)
    rest = ["é\ud800", 0.1, None, True, b"\0", {"b", "a"}, np.array(["a", 1], dtype=object)]
    for same in array, np.asfortranarray(array), array.astype(">f4"):
        # Files hold this number, so it may change only with the format.
        assert files._checksum({"a": [same, np.int64(1), *rest]}).hex() == "099d4555c3c3de8d"


def test_a_shallow_copy_or_a_clone_computes_no_checksum(fitted_any, monkeypatch):
    monkeypatch.delattr(files, "_checksum")
    assert_array_equal(outputs(copy.copy(fitted_any), X_NEW), outputs(fitted_any, X_NEW))
    pickle.loads(pickle.dumps(clone(fitted_any)))


class Logged(LinearDGoWClassifier):
    def __getstate__(self):
        return {name: value for name, value in super().__getstate__().items() if name != "log"}


def test_a_subclass_may_leave_an_attribute_out_of_the_file():
    model = Logged().fit(X, y)
    model.log = lambda: None
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


def through_skops(model):
    data = skops.io.dumps(model)
    return skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))


@pytest.mark.parametrize(
    "keys",
    [(True, False), (np.True_, np.False_), (1, "1"), (None, 0.5), (datetime.date.min, (1, 2))],
    ids=str,
)
def test_skops_keeps_keys_that_are_not_strings(keys):
    weights = dict(zip(keys, [2, 1], strict=True))
    loaded = through_skops(linear(class_weight=weights)).class_weight
    assert loaded == weights
    assert list(map(type, loaded)) == list(map(type, weights))


@pytest.mark.parametrize(
    "classes",
    [
        [True, False],
        np.array(["a", "b"]),
        np.array([1, 2], np.uint8),
        [1.0, 2.0],
        list(Level),
    ],
    ids=str,
)
def test_a_sound_file_is_never_refused(classes):
    weights = dict(zip(classes, [2, 1], strict=True))
    model = linear(class_weight=weights, stop_words={"the", "a", "an"})
    model.fit(X, [classes[int(label == "energy")] for label in y])
    for loaded in through_skops(model), load(dumped(model)), copy.deepcopy(model):
        assert loaded.class_weight == weights
        assert_array_equal(loaded.predict(X_NEW), model.predict(X_NEW))
