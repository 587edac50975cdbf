"""What a service does with a saved model: load it without torch or pickle."""

import os
import pickle
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from functools import cache
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from corpora import X_NEW, X, y
from estimators import ESTIMATORS, fit_once, outputs
from numpy.testing import assert_allclose, assert_array_equal

ROOT = Path(__file__).parents[2]
FORMAT_1 = ROOT / "tests" / "saved" / "format_1"
TRAINING_ONLY = {"torch", "torch-geometric", "skorch", "usearch"}
FRAME = pd.DataFrame({"text": X, "size": np.arange(90) * 0.5, "shop": ["north", "south"] * 45})
# A skops file names its class's module, so these never move.
MODULES = {
    "BiLSTMClassifier": "baselines._bilstm",
    "HyperGATClassifier": "baselines._hypergat",
    "TextINGClassifier": "baselines._texting",
    "DGoWClassifier": "_dgow",
    "LinearDGoWClassifier": "_linear",
    "LabelGCNClassifier": "_label_gcn",
    "RGCNBertClassifier": "_rgcn_bert",
    "DiscriminativeGraphBuilder": "_builder",
    "GraphOfWordsVectorizer": "_vectorizer",
}


@cache
def served():
    """Each kind of model that must work without torch, with texts for it."""
    make = ESTIMATORS["dgow"]
    names = "dgow", "linear", "label_gcn", "label_gcn_paper", "builder", "vectorizer"
    models = {name: (fit_once(ESTIMATORS[name]), X_NEW[:3]) for name in names}
    models["table"] = make().fit(FRAME, y), FRAME[:3]
    models["tags"] = make().fit(X, [{label, "any"} for label in y]), X_NEW[:3]
    models["unlabelled"] = make().fit(X[:30], y[:30], X_unlabeled=X[30:]), X_NEW[:3]
    whole = models["dgow"][0]
    models["compressed"] = whole.compress(0.8 * len(pickle.dumps(whole))), X_NEW[:3]
    return models


WITHOUT_TORCH = """
import importlib.util, sys, joblib
assert not any(map(importlib.util.find_spec, ["torch", "torch_geometric", "skorch"]))
models, old, refused = joblib.load("in")
models["dgow"][0].predict(["oil"]), models["compressed"][0].predict(["oil"])
assert "numba" not in sys.modules, "one prediction must not wait for it"
models["gpu"][0].set_params(device="cuda")
for path in old:
    saved = joblib.load(path)
    models[path.stem] = saved["model"], saved["texts"]
results = {}
for name, (model, texts) in models.items():
    answer = getattr(model, "predict_proba", None) or model.transform
    explanations = model.explain(texts) if hasattr(model, "explain") else []
    results[name] = answer(texts), [why.totals for why in explanations]
for path in refused:
    try:
        joblib.load(path)["model"].predict(["oil"])
    except ImportError as error:
        results[path.stem] = str(error)
joblib.dump(results, "out")
"""


def test_a_read_only_install_with_no_torch_and_no_home(tmp_path):
    site = tmp_path / "site"
    shutil.copytree(ROOT / "sk_textgraph", site / "sk_textgraph", ignore=lambda *_: ["__pycache__"])
    for package in list(site.rglob("__init__.py")):
        (package.parent / "__pycache__").touch()  # not even root can make a folder there now
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if not entry.name.startswith(("torch", "skorch", "functorch", "usearch", "sk_textgraph")):
            (site / entry.name).symlink_to(entry)
    names = "dgow", "dgow_symbols", "dgow_word_vectors", "label_gcn", "builder", "vectorizer"
    old = [shutil.copy(FORMAT_1 / f"{name}.joblib", tmp_path / f"old_{name}") for name in names]
    refused = [FORMAT_1 / "dgow_gat.joblib", FORMAT_1 / "dgow_paper.joblib"]
    models = {**served(), "gpu": pickle.loads(pickle.dumps(served()["dgow"]))}
    joblib.dump((models, old, refused), tmp_path / "in")
    env = {"HOME": os.devnull, "PYTHONPATH": str(site), "OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-S", "-c", WITHOUT_TORCH], cwd=tmp_path, env=env, check=True)

    results = joblib.load(tmp_path / "out")
    for path in old:
        saved = joblib.load(path)
        models[path.stem] = saved["model"], saved["texts"]
    for name, (model, texts) in models.items():
        answers, totals = results[name]
        answers = answers.toarray() if hasattr(answers, "toarray") else answers
        assert_allclose(answers, outputs(model, texts), atol=1e-6, err_msg=name)
        expected = model.explain(texts) if hasattr(model, "explain") else []
        for found, why in zip(totals, expected, strict=True):
            assert_allclose(found, why.totals, atol=1e-6, err_msg=name)
    for path in refused:
        assert "needs torch: pip install torch" in results[path.stem]


def test_the_serving_install_is_a_plain_one_with_the_command_and_without_training():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    project = settings["project"]
    everything = project["dependencies"] + project["optional-dependencies"]["cli"]
    needed = {each for each in everything if re.split("[><=]", each)[0] not in TRAINING_ONLY}
    assert set(settings["dependency-groups"]["serving"]) == needed


def through_skops(model):
    name = type(model).__name__
    trusted = [f"sk_textgraph.{MODULES[name]}.estimator.{name}"]
    return skops.io.loads(skops.io.dumps(model), trusted=trusted)


def test_skops_needs_to_trust_only_the_estimators_class(fitted_any):
    loaded = through_skops(fitted_any)
    assert_array_equal(outputs(loaded, X_NEW), outputs(fitted_any, X_NEW))
    assert loaded.get_params() == fitted_any.get_params()


@pytest.mark.parametrize("name", ["table", "tags", "unlabelled", "compressed"])
def test_skops_keeps_every_kind_of_model(name):
    model, texts = served()[name]
    loaded = through_skops(model)
    assert_array_equal(loaded.predict_proba(texts), model.predict_proba(texts))
    assert list(loaded.predict(texts)) == list(model.predict(texts))
    assert_array_equal(loaded.explain(texts)[0].totals, model.explain(texts)[0].totals)
