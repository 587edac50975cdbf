"""The ``serve`` verb: its routes in this process, and the real server on loopback."""

import http.client
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cache
from pathlib import Path
from threading import Event

import httpx2
import joblib
import numba
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from corpora import X, topical, y
from fastapi.testclient import TestClient
from numpy.testing import assert_array_equal
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV

from sk_textgraph import DGoWClassifier, LabelGCNClassifier, LinearDGoWClassifier
from sk_textgraph._cli import service
from sk_textgraph._cli.main import main
from sk_textgraph._utils.compiled import Kernel

ROOT = Path(__file__).parents[2]
TEXTS = ["Crude oil and gas", "the soup 好", ""]
PRICES = [900.5, 5.5] * 45
PATIENCE = 200  # seconds: a test that would otherwise hang fails


def fit(texts, labels):
    return LinearDGoWClassifier(random_state=0).fit(texts, labels)


@cache
def topics():
    return fit(*topical(300))


@cache
def shouted_topics():
    return fit(X, np.char.upper(y))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.joblib"


@pytest.fixture
def client_of(path):
    def make(model, precision=None, max_bytes=10**6, max_batch=10):
        joblib.dump(model, path)
        return TestClient(service.make_app(str(path), precision, max_bytes, max_batch))

    return make


def post(client, route, **body):
    response = client.post(route, json=body)
    assert response.status_code == 200, response.text
    return response.json()


def test_a_batch_gets_the_models_own_answers(client_of):
    model = topics()
    client = client_of(model)
    answers = post(client, "/predict", texts=TEXTS)
    assert [list(each) for each in answers] == [["label", "probabilities"]] * 3
    assert [each["label"] for each in answers] == model.predict(TEXTS).tolist()
    found = [[each["probabilities"][label] for label in model.classes_] for each in answers]
    assert_array_equal(found, model.predict_proba(TEXTS))
    assert post(client, "/predict", texts=[]) == post(client, "/explain", texts=[]) == []

    (why,) = post(client, "/explain", texts=["the soup today"])
    assert list(why) == ["label", "against", "score", "words"]
    assert (why["label"], max(why["words"], key=lambda pair: pair[1])[0]) == ("food", "soup")


def test_health_and_the_description_of_a_searchs_best_model(client_of):
    search = GridSearchCV(LinearDGoWClassifier(), {"random_state": [0]}, cv=2).fit(X, y)
    client = client_of(search)
    assert client.get("/health").json() == {"status": "ok"}
    expected = {
        "estimator": "LinearDGoWClassifier",
        "input": "texts",
        "output": "label",
        "classes": ["energy", "food", "sport"],
        "has_confidence": True,
        "max_batch": 10,
    }
    assert expected.items() <= client.get("/model").json().items()
    assert "/predict" in client.get("/openapi.json").json()["paths"]


def test_the_confident_flag_comes_with_a_precision(client_of):
    def flags(client, route):
        return [each["confident"] for each in post(client, route, texts=[X[0], ""])]

    assert flags(client_of(topics()), "/predict?precision=0.9") == [True, False]
    client = client_of(topics(), precision=0.9)
    assert flags(client, "/predict") == [True, False]
    assert flags(client, "/predict?precision=0.9999") == [False, False]
    assert client.post("/predict?precision=95", json={"texts": TEXTS}).status_code == 422


def test_the_flag_is_null_for_a_model_that_cannot_give_it(client_of):
    earlier_release = joblib.load(ROOT / "tests" / "saved" / "format_2" / "cases" / "linear.joblib")
    for model in earlier_release, LabelGCNClassifier(max_epochs=1).fit(X, y):
        client = client_of(model, precision=0.9)
        assert post(client, "/predict", texts=["oil"])[0]["confident"] is None
        assert client.get("/model").json()["has_confidence"] is False


def test_boolean_classes(client_of):
    client = client_of(fit(X, y == "food"))
    (answer,) = post(client, "/predict", texts=["soup and bread"])
    assert answer["label"] is True
    assert list(answer["probabilities"]) == ["false", "true"]
    for spelling in "false", "False":
        assert post(client, f"/explain?label={spelling}", texts=["soup"])[0]["label"] is False


def test_tags_of_a_table_whose_columns_are_named_by_integers(client_of):
    tags = [{label, "dear"} if p > 100 else {label} for label, p in zip(y, PRICES, strict=True)]
    client = client_of(fit(pd.DataFrame({0: X, 1: PRICES, 2: None}), tags))
    assert list(client.get("/model").json()["columns"]) == ["0", "1"]
    rows = [{"0": X[4], "1": 900.5}, {"1": "5.5", "0": X[5], "other": 1}]
    answers = post(client, "/predict", rows=rows)
    assert [set(each["tags"]) for each in answers] == [{y[4], "dear"}, {y[5]}]
    why, _ = post(client, "/explain?label=dear", rows=rows)
    assert max(why["words"], key=lambda pair: pair[1])[0].startswith("1")
    assert post(client, "/predict", rows=[]) == []
    for body, reason in ({"rows": [{"0": "oil"}]}, "Row 0 lacks ['1']"), ({"texts": []}, '"rows"'):
        refusal = client.post("/predict", json=body)
        assert (refusal.status_code, reason in refusal.json()["detail"]) == (422, True)


def test_decide_agrees_with_predict_on_either_side_of_a_threshold():
    model = fit(X, np.column_stack([y == "food", y == "sport", np.arange(90) % 7 == 0]))
    assert_array_equal(model.decide(model.predict_proba(X)), model.predict(X))
    near = model.thresholds_ + np.array([[1e-6], [-1e-6]])
    assert model.decide(near).tolist() == [[True] * 3, [False] * 3]
    assert topics().decide([[0.4, 0.4, 0.2]]).tolist() == [[True, False, False]]
    with pytest.raises(ValueError, match="each of the 3 classes"):
        model.decide([0.1, 0.2, 0.7])


def test_a_refusal_does_not_repeat_the_request(client_of):
    client = client_of(topics())
    refused = [
        ("/predict", {"texts": "secret"}, 422),
        ("/predict", {"texts": [["secret"]] * 5000}, 422),
        ("/predict", {"texts": ["secret"] * 11}, 422),
        ("/predict", {"texts": ["secret " * 20_000]}, 422),
        ("/predict", {"rows": [{"name" * 5000: ["secret"]}]}, 422),
        ("/predict", {"text": "secret"}, 422),
        ("/explain?label=secret", {"texts": ["oil"]}, 422),
        ("/predict", {"texts": ["secret " * 200_000]}, 413),
    ]
    for route, body, status in refused:
        response = client.post(route, json=body)
        assert response.status_code == status
        assert "secret" not in response.text
        assert len(response.text) < 2000


@pytest.mark.parametrize("columns", [[], ["text", "price"], ["price"]])
def test_no_request_needs_a_kernel_that_is_not_warm(columns, client_of, monkeypatch):
    def record(kernel, *arguments):
        if not Kernel.is_interpreting():
            called.add((kernel.__name__, numba.typeof(arguments)))
        return call(kernel, *arguments)

    frame = pd.DataFrame({"text": X, "price": PRICES, "empty": None})[[*columns, "empty"]]
    model = DGoWClassifier(max_epochs=1, random_state=0).fit(frame if columns else X, y)
    call, called = Kernel.__call__, set()
    monkeypatch.setattr(Kernel, "__call__", record)
    monkeypatch.setattr(Kernel, "n_tokens_to_interpret", 4000)
    client = client_of(model, precision=0.9)
    warm = set(called)
    assert warm
    field, items = ("rows", frame.to_dict("records")) if columns else ("texts", list(X))
    for route in "/predict", "/explain":
        for size in 1, 10:
            post(client, route, **{field: items[:size]})
    assert called == warm


def test_only_a_whole_model_replaces_the_one_in_use(path, caplog, monkeypatch):
    monkeypatch.setattr(service, "log", service.logging.getLogger("watched"))
    joblib.dump(shouted_topics(), path)
    whole = path.read_bytes()
    joblib.dump(topics(), path)
    file = service.ModelFile(str(path))
    first = file.served
    accidents = [
        lambda: path.write_bytes(whole[: len(whole) // 2]),
        lambda: path.write_bytes(b""),
        lambda: joblib.dump(["no", "model"], path),
        path.unlink,
    ]
    for n_lines, accident in enumerate(accidents, 1):
        accident()
        file.refresh()
        file.refresh()
        assert file.served is first
        assert caplog.text.count("Kept the previous model") == n_lines
    path.write_bytes(whole)
    file.refresh()
    assert file.served.classes == ["ENERGY", "FOOD", "SPORT"]


def test_a_file_that_changes_while_it_is_read_is_read_again(path, monkeypatch):
    def load_during_a_write(name):
        monkeypatch.undo()
        joblib.dump(shouted_topics(), name)
        return topics()

    joblib.dump(topics(), path)
    file = service.ModelFile(str(path))
    first = file.served
    path.write_bytes(b"begun")
    monkeypatch.setattr(service, "load_model", load_during_a_write)
    file.refresh()
    assert file.served is first
    file.refresh()
    assert file.served.classes == ["ENERGY", "FOOD", "SPORT"]


@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_file_that_cannot_be_served_is_one_line(workers, path, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    joblib.dump(DummyClassifier().fit(X, y), path)
    result = CliRunner().invoke(main, ["serve", str(path), "--port", "0", "--workers", workers])
    assert result.exit_code == 1
    assert re.fullmatch("Error: .* holds a DummyClassifier, .*\n", result.stderr)


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Server:
    """The command with two workers, on a port that it picks."""

    def __init__(self, folder):
        self.path = folder / "model.joblib"
        self.log = folder / "log"
        joblib.dump(topics(), self.path)
        command = [sys.executable, "-m", "sk_textgraph", "serve", self.path]
        options = ["--port", "0", "--workers", "2", "--max-bytes", "1000"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen([*command, *options], cwd=ROOT, stderr=log)

    def wait_for_both_workers(self, words):
        def have_logged():
            assert self.process.poll() is None, self.log.read_text()
            return self.log.read_text().count(words) >= 2

        wait_for(have_logged)

    @property
    def address(self):
        return re.search(r"running on http://(\S+)", self.log.read_text())[1]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("served"))
    try:
        server.wait_for_both_workers("startup complete")
        assert server.address.startswith("127.0.0.1:")
        yield server
    finally:
        server.process.terminate()
        server.process.wait(PATIENCE)
    assert "Traceback" not in server.log.read_text()


@pytest.mark.xdist_group("server")
def test_no_request_fails_while_the_file_is_replaced(server):
    is_over = Event()
    labels = [[] for _ in range(16)]

    def ask(number):
        texts = ["crude oil"] * (1 + number % 2)  # one text and a batch take different paths
        address = f"http://{server.address}"
        with httpx2.Client(base_url=address, timeout=PATIENCE, trust_env=False) as client:
            while not is_over.wait(0.01):
                (label,) = {each["label"] for each in post(client, "/predict", texts=texts)}
                labels[number].append(label)

    def have_all_seen(label):
        for client in clients:
            if client.done():
                client.result()
        return all(label in seen for seen in labels)

    draft = server.path.with_suffix(".draft")
    joblib.dump(shouted_topics(), draft)
    with ThreadPoolExecutor(16) as pool:
        clients = [pool.submit(ask, number) for number in range(16)]
        try:
            wait_for(lambda: have_all_seen("energy"))
            server.path.write_bytes(draft.read_bytes()[:2000])
            server.wait_for_both_workers("Kept the previous model")
            draft.replace(server.path)
            wait_for(lambda: have_all_seen("ENERGY"))
        finally:
            is_over.set()
    for client, seen in zip(clients, labels, strict=True):
        client.result()
        assert list(dict.fromkeys(seen)) == ["energy", "ENERGY"]


@pytest.mark.xdist_group("server")
@pytest.mark.parametrize(
    ("header", "beginning"),
    [
        (("Content-Length", "1001"), b""),
        (("Transfer-Encoding", "chunked"), b"258\r\n%b\r\n" % (b"secret" * 100) * 2),
    ],
    ids=["declared", "chunked"],
)
def test_a_large_request_is_refused_before_it_ends(server, header, beginning):
    with closing(http.client.HTTPConnection(server.address, timeout=PATIENCE)) as connection:
        connection.putrequest("POST", "/predict")
        connection.putheader("Content-Type", "application/json")
        connection.putheader(*header)
        connection.endheaders(beginning)
        response = connection.getresponse()
        assert response.status == 413
        assert b"secret" not in response.read()
