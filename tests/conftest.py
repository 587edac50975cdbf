from functools import partial

import pytest
import torch
from corpora import X, y
from estimators import CLASSIFIERS
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")


@pytest.fixture(params=CLASSIFIERS, scope="session")
def make(request):
    """Makes each classifier in turn."""
    return partial(CLASSIFIERS[request.param], random_state=0, device="cpu")


@pytest.fixture(scope="session")
def fitted(make):
    return make().fit(X, y)
