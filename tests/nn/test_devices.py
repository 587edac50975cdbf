"""Which device "auto" means. The GPUs here are mocks."""

import pytest
import torch
from corpora import X_NEW, X, y
from estimators import CLASSIFIERS

from sk_textgraph._nn import devices, trainer

BUILD = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]


def pretend(monkeypatch, capability, architectures):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: architectures)


@pytest.mark.parametrize(
    ("capability", "architectures", "expected"),
    [
        ((7, 0), BUILD, "cpu"),  # older than every kernel
        ((7, 5), BUILD, "cuda"),
        ((8, 9), BUILD, "cuda"),  # runs the kernels of 8.6
        ((11, 0), BUILD, "cpu"),
        ((13, 0), BUILD, "cuda"),  # compiles the PTX
        ((12, 0), ["sm_80", "sm_90"], "cpu"),
        ((9, 0), ["sm_90a"], "cuda"),
        ((12, 0), ["compute_90a"], "cpu"),
        ((9, 4), ["gfx90a", "gfx942"], "cuda"),
    ],
)
def test_auto_takes_only_a_gpu_that_torch_has_kernels_for(
    capability, architectures, expected, monkeypatch
):
    pretend(monkeypatch, capability, architectures)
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
