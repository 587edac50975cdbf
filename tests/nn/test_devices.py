"""Which device "auto" means. The GPUs here are mocks."""

import pytest
import torch
from corpora import X_NEW, X, y
from estimators import CLASSIFIERS

from sk_textgraph._nn import devices, trainer


@pytest.mark.parametrize(("is_available", "expected"), [(True, "cuda"), (False, "cpu")])
def test_auto_is_a_gpu_if_torch_sees_one(is_available, expected, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: is_available)
    assert devices.resolve_device("auto").type == expected


@pytest.mark.parametrize(
    ("name", "device", "expected"),
    [("dgow", "auto", "cpu"), ("dgow", "cuda:0", "cuda:0"), ("dgow_paper", "auto", "auto")],
)
def test_auto_is_the_cpu_for_the_default_model_alone(name, device, expected, monkeypatch):
    asked = []

    def on_the_cpu(name):
        asked.append(name)
        return torch.device("cpu")

    monkeypatch.setattr(trainer, "resolve_device", on_the_cpu)
    monkeypatch.setattr(devices, "resolve_device", on_the_cpu)
    monkeypatch.setattr(devices, "scoring_device", on_the_cpu)
    model = CLASSIFIERS[name](device=device, max_epochs=1, validation_fraction=None).fit(X, y)
    model.predict(X_NEW)
    # On the CPU, the default model asks nothing of torch.
    assert set(asked) == ({expected} - {"cpu"})
