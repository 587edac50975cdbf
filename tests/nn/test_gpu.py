"""Every classifier on a CUDA GPU. ``python -m benchmarks gpu`` has the speed."""

import copy
import os
import subprocess
import sys

import joblib
import pytest
import torch
from corpora import X_NEW, Y_NEW, X, y
from estimators import PARTS, small
from numpy.testing import assert_allclose
from skorch.callbacks import Callback

pytestmark = pytest.mark.gpu
AWKWARD = [*X_NEW, "", "zzzz", "oil " * 3000]


class OnTheGpu(Callback):
    def on_batch_end(self, net, **kwargs):
        assert all(weight.is_cuda for weight in net.module_.parameters())


def test_a_model_from_the_cpu_predicts_the_same_on_the_gpu(fitted_network):
    moved = copy.deepcopy(fitted_network).set_params(device="cuda")
    assert_allclose(moved.predict_proba(AWKWARD), fitted_network.predict_proba(AWKWARD), atol=1e-3)


def test_training_on_the_gpu_agrees_with_the_cpu(make_network):
    state = torch.cuda.get_rng_state()
    gpu = make_network(device="cuda", validation_fraction=0.2, callbacks=[OnTheGpu()]).fit(X, y)
    assert gpu.score(X_NEW, Y_NEW) > 0.9
    # Rounding grows as training goes on, and can decide which epoch validation keeps.
    brief = {"max_epochs": 2, "validation_fraction": None}
    gpu, cpu = (make_network(device=device, **brief).fit(X, y) for device in ("cuda", "cpu"))
    assert_allclose(gpu.predict_proba(X_NEW), cpu.predict_proba(X_NEW), atol=0.02)
    assert torch.equal(torch.cuda.get_rng_state(), state)


def test_a_model_from_the_gpu_loads_where_there_is_none(make_network, tmp_path):
    model = make_network(device="cuda").fit(X, y)
    expected = model.predict_proba(AWKWARD)
    joblib.dump((model, AWKWARD), tmp_path / "model")
    code = (
        "import joblib, torch; assert not torch.cuda.is_available(); "
        "model, X = joblib.load('model'); joblib.dump(model.predict_proba(X), 'out')"
    )
    hidden = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=hidden, check=True)
    assert_allclose(joblib.load(tmp_path / "out"), expected, atol=1e-3)


@pytest.mark.parametrize("node_features", ["evidence", "one_hot"])
@pytest.mark.parametrize("part", PARTS, ids=str)
def test_each_part_of_dgow_runs_on_the_gpu(node_features, part):
    model = small(node_features=node_features, device="cuda", **part).fit(X, y)
    assert model.score(X_NEW, Y_NEW) > 0.65
    on_gpu = model.predict_proba(AWKWARD)
    assert_allclose(model.set_params(device="cpu").predict_proba(AWKWARD), on_gpu, atol=5e-3)
