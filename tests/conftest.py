import joblib
import pytest
import tiny_encoder
import torch
from corpora import X, y
from estimators import CLASSIFIERS, ESTIMATORS
from hypothesis import settings
from processes import warm_up
from sklearn.base import is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    if not hasattr(config, "workerinput"):  # once, before xdist's workers start
        tiny_encoder.write()


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")


@pytest.fixture
def _loky():
    """Every array reaches the workers as a read-only map."""
    with joblib.parallel_config("loky", max_nbytes=0, initializer=warm_up):
        yield


@pytest.fixture(params=CLASSIFIERS, scope="session")
def make(request):
    """Makes each classifier in turn."""
    return CLASSIFIERS[request.param]


@pytest.fixture(scope="session")
def fitted(make):
    return make().fit(X, y)


@pytest.fixture(params=ESTIMATORS, scope="session")
def make_any(request):
    """Makes each classifier and each transformer in turn."""
    return ESTIMATORS[request.param]


@pytest.fixture(scope="session")
def fitted_any(make_any):
    return make_any().fit(X, y)


@pytest.fixture(scope="session")
def make_model(make_any):
    """As ``make_any``, but a transformer has a classifier after it."""

    def make_model(**params):
        model = make_any(**params)
        if is_classifier(model):
            return model
        return make_pipeline(model, LogisticRegression(C=10, max_iter=1000))

    return make_model
