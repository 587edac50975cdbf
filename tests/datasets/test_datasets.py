import hashlib
import io
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from sklearn.utils import Bunch

from sk_textgraph.datasets import _corpora, _sources, fetch_corpus, load_docstrings
from sk_textgraph.datasets._sources import SOURCES

SHARED = Path(__file__).parents[3] / "shared" / "corpora"


def tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


REUTERS = (
    [b"earn\tnet up \nacq\tfirm sold\n", b"earn\tnet down\n"],
    [("net up", "earn"), ("firm sold", "acq")],
    [("net down", "earn")],
)
# The files in the source's order, then the training and the test rows.
LAYOUTS = {
    "r8": REUTERS,
    "r52": REUTERS,
    "mr": (
        [b"fine \x85 caf\xe9 \r\ndull\r\n", b"warm\r\n", b"1\r\n0\r\n", b"1\r\n"],
        [("fine … café", "positive"), ("dull", "negative")],
        [("warm", "positive")],
    ),
    "banking77": (
        ['text,category\n"lost, £5\nhelp",cash\npin?,pin\n'.encode(), b"text,category\nhi,pin\n"],
        [("lost, £5\nhelp", "cash"), ("pin?", "pin")],
        [("hi", "pin")],
    ),
    "imdb": (
        [
            tar(
                {
                    "aclImdb/train/pos/10_9.txt": "olé".encode(),
                    "aclImdb/train/pos/2_8.txt": b"good",
                    "aclImdb/train/neg/7_1.txt": b"bad",
                    "aclImdb/train/unsup/0_0.txt": b"unlabelled",
                    "aclImdb/test/neg/0_2.txt": b"poor",
                }
            )
        ],
        [("bad", "neg"), ("good", "pos"), ("olé", "pos")],
        [("poor", "neg")],
    ),
    "ohsumed": (
        [
            tar(
                {
                    "docs/training/C01/0001": b"sepsis\n",
                    "docs/training/C01/0002": b"both",
                    "docs/training/C04/0002": b"both",
                    "docs/test/C04/0003": b"tumour",
                }
            )
        ],
        [("sepsis", "C01")],
        [("tumour", "C04")],
    ),
    "bbc": (
        [
            zipped(
                {
                    "bbc/README.TXT": b"about",
                    "bbc/tech/001.txt": "£9".encode(),
                    "bbc/tech/002.txt": "£9".encode(),
                    "bbc/sport/198.txt": "£5".encode(),
                    "bbc/sport/199.txt": "£5".encode("latin-1"),
                }
            )
        ],
        [("£5", "sport"), ("£9", "tech")],
        [("£5", "sport"), ("£9", "tech")],
    ),
}


@pytest.fixture
def faults():
    """How the server fails its next requests."""
    return []


@pytest.fixture
def pauses(monkeypatch):
    """The waits before retries, which are noted and skipped."""
    pauses = []
    monkeypatch.setattr(_corpora, "time", SimpleNamespace(sleep=pauses.append))
    return pauses


@pytest.fixture
def publish(monkeypatch, faults, pauses):
    """Point a source at a loopback server, and return that server's files to tamper with."""
    files = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            fault = faults.pop(0) if faults else None
            if fault == "silent":
                self.rfile.read()  # until the client gives up
            if fault in ("silent", "hung up"):
                return
            content = files.get(self.path[1:], b"")
            status = 200 if self.path[1:] in files else 404
            self.send_response(503 if fault == "busy" else status)
            self.send_header("Content-Length", len(content))
            self.end_headers()
            self.wfile.write(content[:5] if fault == "cut short" else content)

        def log_message(self, *args):
            pass

    def publish(name):
        contents, train, test = LAYOUTS[name]
        files.update(zip(SOURCES[name].files, contents, strict=True))
        sums = {
            file: published and hashlib.sha256(files[file]).hexdigest()
            for file, published in SOURCES[name].files.items()
        }
        url, counts = f"http://127.0.0.1:{server.server_port}", (len(train), len(test), 2)
        source = replace(SOURCES[name], base_url=url, files=sums, counts=counts)
        monkeypatch.setitem(SOURCES, name, source)
        return files

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.001]).start()
        yield publish
        server.shutdown()


def rows(corpus):
    return tuple(
        list(zip(corpus[f"X_{split}"], corpus[f"y_{split}"], strict=True))
        for split in ("train", "test")
    )


@pytest.mark.parametrize("name", LAYOUTS)
def test_each_source_is_converted_and_then_served_from_the_cache(name, publish, tmp_path):
    files = publish(name)
    assert rows(fetch_corpus(name, tmp_path)) == LAYOUTS[name][1:]
    assert [path.name for path in tmp_path.iterdir()] == [f"{name}.jsonl.xz"]
    files.clear()
    assert rows(fetch_corpus(name, tmp_path)) == LAYOUTS[name][1:]


def test_20ng_comes_from_scikit_learn(monkeypatch, tmp_path):
    downloads = []

    def fetch(data_home, subset="train", download_if_missing=True, **retries):
        if download_if_missing:
            downloads.append(retries)
        return Bunch(data=[subset], target=[int(subset == "test")], target_names=["a", "b"])

    assert SOURCES["20ng"].fetcher is _sources.fetch_20newsgroups
    monkeypatch.setattr(_sources, "fetch_20newsgroups", fetch)
    monkeypatch.setitem(SOURCES, "20ng", replace(SOURCES["20ng"], counts=(1, 1, 2), fetcher=fetch))
    corpus = fetch_corpus("20ng", tmp_path, n_retries=5, delay=2)
    assert rows(corpus) == ([("train", "a")], [("test", "b")])
    assert downloads == [{"n_retries": 5, "delay": 2}]


@pytest.mark.parametrize("fault", ["busy", "hung up", "cut short"])
def test_a_failed_download_is_tried_again(fault, publish, faults, pauses, tmp_path):
    publish("r8")
    faults += [fault] * 3
    with pytest.warns(UserWarning, match=r"Trying again.*train\.txt") as caught:
        assert rows(fetch_corpus("r8", tmp_path)) == LAYOUTS["r8"][1:]
    assert [warning.filename for warning in caught] == [__file__] * 3
    assert pauses == [1, 1, 1]


@pytest.mark.parametrize(("fault", "cause"), [("busy", "503"), ("silent", "timed out")])
def test_retries_run_out(fault, cause, publish, faults, pauses, monkeypatch, tmp_path):
    publish("r8")
    faults += [fault] * 3
    if fault == "silent":
        monkeypatch.setattr(_corpora, "_TIMEOUT", 0.02)
    with pytest.warns(UserWarning, match="Trying again"), pytest.raises(OSError, match=cause):
        fetch_corpus("r8", tmp_path, n_retries=2, delay=0.25)
    assert pauses == [0.25, 0.25]
    assert not list(tmp_path.iterdir())


def test_a_local_fault_is_not_retried(publish, pauses, tmp_path):
    publish("r8")
    url = f"{SOURCES['r8'].base_url}/train.txt"
    with pytest.raises(OSError, match="No such file"):
        _corpora.download(url, tmp_path / "missing" / "train.txt", None, n_retries=3, delay=1)
    assert not pauses


@pytest.mark.parametrize("name", ["n_retries", "delay"])
def test_bad_retry_settings_are_refused(name, publish, tmp_path):
    publish("r8")
    with pytest.raises(ValueError, match=f"{name} must be"):
        fetch_corpus("r8", tmp_path, **{name: -1})


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        pytest.param("r8", None, "404", marks=pytest.mark.filterwarnings("ignore:Trying again")),
        ("r8", b"earn\tother\n", "sha256"),
        ("bbc", b"<html>moved</html>", "not a zip file"),
        ("ohsumed", LAYOUTS["ohsumed"][0][0][:60], "Could not fetch 'ohsumed'"),
        ("ohsumed", tar({"docs/test/C04/0003": b"tumour"}), r"the download has \(0, 1, 1\)"),
    ],
    ids=["missing", "changed", "not an archive", "cut short", "too few texts"],
)
def test_a_bad_download_leaves_nothing_behind(name, content, cause, publish, tmp_path):
    files = publish(name)
    last, _ = files.popitem()
    if content is not None:
        files[last] = content
    with pytest.raises(OSError, match=cause):
        fetch_corpus(name, tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_cache_folder_comes_from_the_argument_the_variable_or_home(
    publish, monkeypatch, tmp_path
):
    publish("r8")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SK_TEXTGRAPH_DATA", raising=False)
    fetch_corpus("r8")
    monkeypatch.setenv("SK_TEXTGRAPH_DATA", str(tmp_path / "variable"))
    fetch_corpus("r8")
    fetch_corpus("r8", tmp_path / "argument")
    folders = {path.parent.name for path in tmp_path.glob("*/r8.jsonl.xz")}
    assert folders == {"sk_textgraph_data", "variable", "argument"}


def test_a_corrupt_cache_and_an_unknown_name_are_named(tmp_path):
    (tmp_path / "mr.jsonl.xz").write_bytes(b"half a file")
    with pytest.raises(OSError, match=r"mr\.jsonl\.xz is corrupt"):
        fetch_corpus("mr", tmp_path)
    with pytest.raises(ValueError, match=r"'r8'.*got 'R9'"):
        fetch_corpus("R9", tmp_path)


@pytest.mark.parametrize("name", SOURCES)
def test_the_expected_counts_are_those_of_the_real_corpora(name):
    if not (SHARED / f"{name}.jsonl.xz").exists():
        pytest.skip("the benchmark corpora are not in ../shared/corpora")
    corpus = fetch_corpus(name, SHARED)
    counts = (len(corpus.X_train), len(corpus.X_test), len(set(corpus.y_train)))
    assert counts == SOURCES[name].counts


def test_docstrings_are_distinct_summaries():
    corpus = load_docstrings()
    labels = dict(pair for part in rows(corpus) for pair in part)
    assert 900 < len(labels) == len(corpus.X_train) + len(corpus.X_test) < 1500
    assert len(set(corpus.y_train)) == len(set(corpus.y_test)) == 9
    assert labels["Compute the inverse of a matrix."] == "linalg"
    assert not any("out=None" in text for text in labels)
