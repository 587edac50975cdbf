"""Saved models. ``tests/saved/freeze.py`` writes the current format's examples."""

import copy
import io
import pickle
import pkgutil
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path

import joblib
import numpy as np
import pytest
import sklearn.utils
from corpora import X_NEW, X, y
from estimators import ESTIMATORS, fit_once, outputs
from frozen import add_batch, answers, load_model, predictions, record_path, save_model
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from tiny_encoder import FOLDER

import sk_textgraph
from sk_textgraph import DGoWClassifier
from sk_textgraph._linear.fitting import incremental
from sk_textgraph._report import blocks
from sk_textgraph._saved.format import FORMAT_VERSION, RECORDS, attributes_by_name

SAVED = Path(__file__).parents[1] / "saved"
TEXTS = [*X_NEW[:8], "", "Oils and soups"]
CASES = sorted([*SAVED.glob("*/cases/*.joblib"), *SAVED.glob("*/cases/*.skops")])
CASES_WITH_A_BATCH = [path for path in CASES if "batch" in joblib.load(record_path(path))]


@pytest.mark.parametrize(
    "path", sorted(SAVED.glob("*/*.joblib")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_models_of_every_format_load_print_clone_and_refit(path):
    saved = joblib.load(path)
    model, texts = saved["model"], saved["texts"]
    for each in model, pickle.loads(pickle.dumps(model)):
        if path.stem == "builder_walks":
            assert list(each.transform(texts)) == saved["expected"]
        else:
            assert_allclose(outputs(each, texts), saved["expected"], atol=1e-5)
    if "totals" in saved:
        for why, totals in zip(model.explain(texts), saved["totals"], strict=True):
            assert_allclose(why.totals, totals, atol=1e-4)
        for name in "top_words", "top_edges":
            for label, ranking in saved[name].items():
                found = getattr(model, name)(max(len(ranking), 1))[label]
                assert_allclose([row[-1] for row in found], [row[-1] for row in ranking], atol=1e-5)
                assert [row[:-1] for row in found] == [row[:-1] for row in ranking]
    assert repr(model).startswith(type(model).__name__)

    # Nothing of the old format is left behind, to tell a refit from a new model's fit.
    quicker = {"max_epochs": 1, "random_state": 0}
    if getattr(model, "encoder", None):
        quicker["encoder"] = FOLDER
    model.set_params(**{name: quicker[name] for name in quicker.keys() & model.get_params()})
    new = clone(model).fit(X[:24], y[:24])
    model.fit(X[:24], y[:24])
    assert vars(model).keys() == vars(new).keys()
    assert list(map(list, outputs(model, texts))) == list(map(list, outputs(new, texts)))


def case_id(path):
    return f"{path.parents[1].name}/{path.name}"


def assert_same(found, expected, tolerance, where):
    """Compare nested values: floats within the tolerance, and anything else exactly."""
    if isinstance(expected, dict):
        assert list(found) == list(expected), where
        for key, value in expected.items():
            assert_same(found[key], value, tolerance, f"{where}[{key!r}]")
    elif isinstance(expected, list | tuple):
        assert isinstance(found, type(expected)), where
        assert len(found) == len(expected), where
        for index, value in enumerate(expected):
            assert_same(found[index], value, tolerance, f"{where}[{index}]")
    else:
        assert np.shape(found) == np.shape(expected), where
        if np.asarray(expected).dtype.kind == "f":
            assert_allclose(found, expected, rtol=tolerance, atol=tolerance, err_msg=where)
        else:
            assert_array_equal(found, expected, err_msg=where)


def assert_gives(found, expected, tolerance):
    """A later release may give more outputs than were frozen, but none may go."""
    for name, value in expected.items():
        assert_same(found[name], value, tolerance, name)


def loaded_and_saved_again(path, record, tmp_path):
    model = load_model(path, record["trusted"])
    save_model(model, tmp_path / path.name)
    return model, load_model(tmp_path / path.name, record["trusted"])


@pytest.mark.parametrize("path", CASES, ids=case_id)
def test_a_frozen_model_gives_its_outputs(path, tmp_path):
    record = joblib.load(record_path(path))
    for model in loaded_and_saved_again(path, record, tmp_path):
        assert_gives(answers(model, record["X"]), record["answers"], 1e-5)
        assert repr(model).startswith(type(model).__name__)


@pytest.mark.parametrize("path", CASES_WITH_A_BATCH, ids=case_id)
def test_a_frozen_model_learns_its_next_batch(path, tmp_path, monkeypatch):
    def none_are_seen(_, new):
        return np.zeros(len(new.tokens), bool)

    if path.parents[1].name == "format_2":
        # When these were frozen, every text of every batch counted in the calibration.
        monkeypatch.setattr(incremental, "_are_seen", none_are_seen)
        monkeypatch.setattr(incremental.EarlierFit, "_fairness", lambda *_: 1.0)
    record = joblib.load(record_path(path))
    expected, rough = record["after_batch"], {}
    if "shortlists" in path.name:
        # The solver skips a step if its gradient is under 0.01. With hundreds of classes, some
        # gradient is so near 0.01 that one processor takes the step and another does not.
        names = expected.keys() & {"coef_", "intercept_", "decision_function"}
        rough = {name: expected.pop(name) for name in names}
    for model in loaded_and_saved_again(path, record, tmp_path):
        add_batch(model, record["batch"])
        # Training magnifies the rounding errors by which processors differ.
        tolerance = 1e-3 if isinstance(model, DGoWClassifier) else 2e-4
        for each in model, pickle.loads(pickle.dumps(model)):
            found = predictions(each, record["X"])
            assert_gives(found, expected, tolerance)
            assert_gives(found, rough, 1e-2)


def test_every_record_has_a_model_and_needs_only_numpy():
    records = set(SAVED.glob("*/cases/*.record"))
    assert records == set(map(record_path, CASES)) != set()
    modules = set()

    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module.partition(".")[0])
            return super().find_class(module, name)

    for path in records:
        Watcher(io.BytesIO(pickle.dumps(joblib.load(path)))).load()
    assert modules == {"numpy", "datetime"}


def test_a_parameter_that_is_newer_than_the_file_gets_its_default(fitted_any):
    kind = type(fitted_any)
    for name, default in kind().get_params().items():
        saved = fitted_any.__getstate__()
        del saved[name]
        loaded = kind.__new__(kind)
        loaded.__setstate__(saved)
        assert loaded.get_params() == {**fitted_any.get_params(), name: default}


class Subclass(DGoWClassifier):
    pass


def test_a_users_subclass_comes_back_as_itself():
    assert type(pickle.loads(pickle.dumps(Subclass()))) is Subclass


def test_every_way_of_copying(fitted_any, tmp_path):
    expected = outputs(fitted_any, TEXTS)
    joblib.dump(fitted_any, tmp_path / "plain")
    joblib.dump(fitted_any, tmp_path / "small", compress=3)
    copies = [
        copy.deepcopy(fitted_any),
        pickle.loads(pickle.dumps(fitted_any)),
        joblib.load(tmp_path / "small"),
        joblib.load(tmp_path / "plain", mmap_mode="r"),
    ]
    for model in [*copies, pickle.loads(pickle.dumps(copies[-1]))]:
        assert_allclose(outputs(model, TEXTS), expected, atol=1e-6)


def test_a_new_process_predicts_the_same(tmp_path):
    models = [fit_once(make) for make in ESTIMATORS.values()]
    joblib.dump((models, TEXTS), tmp_path / "models")
    code = (
        "import joblib, sys; models, X = joblib.load(sys.argv[1], mmap_mode='r'); "
        "from estimators import outputs; joblib.dump([outputs(m, X) for m in models], sys.argv[2])"
    )
    command = [sys.executable, "-W", "error::UserWarning", "-c", code]
    subprocess.run([*command, tmp_path / "models", tmp_path / "out"], cwd=SAVED.parent, check=True)
    for model, result in zip(models, joblib.load(tmp_path / "out"), strict=True):
        assert_allclose(result, outputs(model, TEXTS), atol=1e-6)


def test_the_saved_state_is_plain(fitted_any):
    modules = set()

    class Watcher(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add("numpy" if module.startswith("numpy") else module)
            return super().find_class(module, name)

    expected, saved = outputs(fitted_any, TEXTS), pickle.dumps(fitted_any)
    assert_array_equal(outputs(Watcher(io.BytesIO(saved)).load(), TEXTS), expected)
    assert modules == {"numpy", "sk_textgraph"}
    assert X[0].encode() not in saved


def test_a_newer_format_is_refused(fitted_any):
    with pytest.raises(ValueError, match=rf"format 99.*up to {FORMAT_VERSION}"):
        clone(fitted_any).__setstate__({**fitted_any.__getstate__(), "format_version": 99})


@pytest.mark.parametrize("name", ["dgow", "dgow_paper"])
def test_a_model_that_asks_for_a_missing_gpu_predicts_on_the_cpu(name, monkeypatch):
    model = copy.deepcopy(fit_once(ESTIMATORS[name]))
    expected = model.predict_proba(TEXTS)
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    # The default network predicts on the CPU anyway, and so has nothing to warn of.
    with nullcontext() if name == "dgow" else pytest.warns(UserWarning, match="there is no GPU"):
        assert_array_equal(model.set_params(device="cuda").predict_proba(TEXTS), expected)


def test_the_format_names_every_field_of_every_record():
    """So a field that is renamed or added fails here, until the format says what becomes of it."""
    for module in pkgutil.walk_packages(sk_textgraph.__path__, "sk_textgraph."):
        import_module(module.name)
    # These come from the parameters, from classes_ or from another record.
    unsaved = {"device", "mixed_precision", "y", "members"}
    unsaved_in = {
        "DefaultNetwork": {"graphs"},
        "Classes": {"names", "has_rest"},
        "Tags": {"names"},
        "EncoderHead": {"encoder"},
        "BaselineModel": {"kind"},
    }
    modules = [module for name, module in sys.modules.items() if name.startswith("sk_textgraph.")]
    kinds = {
        each
        for module in modules
        for each in vars(module).values()
        if isinstance(each, type) and is_dataclass(each)
    }
    namesakes = sklearn.utils.Tags, blocks.Table
    records = [kind for kind in kinds if kind.__name__ in RECORDS and kind not in namesakes]
    assert sorted(kind.__name__ for kind in records) == sorted(RECORDS)
    for kind in records:
        expected = (
            {field.name for field in fields(kind)} - unsaved - unsaved_in.get(kind.__name__, set())
        )
        assert set(attributes_by_name(kind).values()) == expected, kind


@pytest.mark.parametrize("name", ["auto_without_edges", "auto_two_layers"])
def test_a_model_keeps_the_gcn_that_auto_used_to_give_it(name):
    assert joblib.load(SAVED / "format_2" / "cases" / f"{name}.joblib").gnn == "gcn"
