import joblib
import pytest
import tiny_encoder
import torch
from estimators import CLASSIFIERS, ESTIMATORS, NETWORKS, as_classifier, fit_once
from hypothesis import settings
from packaging.version import Version
from processes import warm_up

collect_ignore_glob = ["*conftest.py"]  # doctest would import two of them under one name

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    if not hasattr(config, "workerinput"):  # once, before xdist's workers start
        tiny_encoder.write()


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    """The shared tests of these models mostly repeat those of another, which has the same code."""
    for item in items:
        is_shared = item.path.parent.name == "base" and item.path.stem != "test_saved"
        twins = ["rgcn_bert_paper", "label_gcn_paper", "bilstm", "hypergat"]
        if item.path.stem in ("test_parallel", "test_scikit_learn", "test_inputs"):
            twins += ["texting", "rgcn_bert"]  # what these files test is all in the base classes
        if is_shared and any(name in item.name for name in twins):
            item.add_marker(pytest.mark.slow)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")


@pytest.fixture
def _loky():
    """Every array reaches the workers as a read-only map."""
    takes_initializer = Version(joblib.__version__) >= Version("1.5")
    options = {"initializer": warm_up} if takes_initializer else {}
    with joblib.parallel_config("loky", max_nbytes=0, **options):
        yield


@pytest.fixture(params=CLASSIFIERS, scope="session")
def make(request):
    """Makes each classifier in turn."""
    return CLASSIFIERS[request.param]


@pytest.fixture(scope="session")
def fitted(make):
    return fit_once(make)


@pytest.fixture(params=NETWORKS, scope="session")
def make_network(request):
    """Makes in turn each classifier that trains with torch, and so has epochs and a device."""
    return NETWORKS[request.param]


@pytest.fixture(scope="session")
def fitted_network(make_network):
    return fit_once(make_network)


@pytest.fixture(params=ESTIMATORS, scope="session")
def make_any(request):
    """Makes each classifier and each transformer in turn."""
    return ESTIMATORS[request.param]


@pytest.fixture(scope="session")
def fitted_any(make_any):
    return fit_once(make_any)


@pytest.fixture(scope="session")
def make_model(make_any):
    """As ``make_any``, but a transformer has a classifier after it."""
    return lambda **params: as_classifier(make_any(**params))
