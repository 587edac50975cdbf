"""Labelled corpora: the benchmarks, through a cache, and SciPy's docstrings."""

import hashlib
import importlib
import inspect
import json
import lzma
import os
import shutil
import ssl
import tarfile
import tempfile
import time
import urllib.request
import zipfile
import zlib
from collections.abc import Sequence
from http.client import HTTPException
from pathlib import Path
from urllib.error import URLError

import numpy as np
from sklearn.utils import Bunch

from sk_textgraph._base import parameters as rules
from sk_textgraph._utils.runtime import warn
from sk_textgraph.datasets._sources import SOURCES, Record, Source, split_records

_TIMEOUT = 60  # seconds of silence
_NETWORK_ERRORS = (URLError, TimeoutError, ConnectionError, HTTPException, ssl.SSLError)
_UNREADABLE = (
    EOFError,
    KeyError,
    TypeError,
    ValueError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


def fetch_corpus(
    name: str,
    data_home: str | os.PathLike[str] | None = None,
    *,
    n_retries: int = 3,
    delay: float = 1.0,
) -> Bunch:
    """Load a benchmark corpus, downloading it the first time.

    Parameters
    ----------
    name : {"r8", "r52", "ohsumed", "mr", "20ng", "bbc", "imdb", "banking77"}
        The corpus. Its ``DESCR`` says who made it and on what terms.
    data_home : str or path, default=None
        The cache folder. By default it is the ``SK_TEXTGRAPH_DATA`` environment variable, or
        else ``~/sk_textgraph_data``.
    n_retries : int, default=3
        How many more times to try a file after a network or HTTP error; at least one. Each retry
        warns.
    delay : float, default=1.0
        The seconds to wait before a retry; more than zero.

    Returns
    -------
    corpus : sklearn.utils.Bunch
        ``X_train`` and ``X_test`` are lists of str, ``y_train`` and ``y_test`` are arrays of str,
        and ``DESCR`` is a description. Several corpora are sorted by label.

    Raises
    ------
    OSError
        If a download fails or is corrupt. Nothing is cached then.

    Examples
    --------
    The cache holds one JSON object on each line, so a folder can be filled without the network:

    >>> import lzma, pathlib, tempfile
    >>> from sk_textgraph.datasets import fetch_corpus
    >>> line = b'{"text": "oil rose", "label": "crude", "split": "train"}'
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = pathlib.Path(folder, "r8.jsonl.xz").write_bytes(lzma.compress(line))
    ...     fetch_corpus("r8", data_home=folder).X_train
    ['oil rose']
    """
    if name not in SOURCES:
        raise ValueError(f"name must be one of {', '.join(map(repr, SOURCES))}; got {name!r}.")
    # The limits are those of scikit-learn's fetchers, one of which is given these values.
    rules.check_value("n_retries", n_retries, rules.integer(1))
    rules.check_value("delay", delay, rules.POSITIVE)
    home = data_home or os.environ.get("SK_TEXTGRAPH_DATA") or "~/sk_textgraph_data"
    path = Path(home).expanduser() / f"{name}.jsonl.xz"
    if not path.exists():
        try:
            _fill_cache(SOURCES[name], path, n_retries, delay)
        except (OSError, HTTPException, *_UNREADABLE) as error:
            raise OSError(
                f"Could not fetch {name!r}: {error}. Nothing was cached. Try again, or point "
                f"data_home or SK_TEXTGRAPH_DATA at a folder that holds {path.name}."
            ) from error
    try:
        with lzma.open(path, "rt", encoding="utf-8") as lines:
            records = [Record(**json.loads(line)) for line in lines]
    except _UNREADABLE as error:
        raise OSError(f"{path} is corrupt ({error}). Delete it to download it again.") from error
    return _to_bunch(records, SOURCES[name].description)


def _fill_cache(source: Source, path: Path, n_retries: int, delay: float) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Beside the cache, so that the last step is an atomic rename.
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        folder = Path(scratch)
        if source.fetcher is not None:
            source.fetcher(data_home=folder, n_retries=n_retries, delay=delay)
        for name, sha256 in source.files.items():
            download(f"{source.base_url}/{name}", folder / name, sha256, n_retries, delay)
        records = source.read(folder, source)
        _check_counts(records, source)
        converted = folder / path.name
        with lzma.open(converted, "wt", encoding="utf-8", preset=1) as file:
            file.writelines(json.dumps(record._asdict()) + "\n" for record in records)
        converted.replace(path)


def download(url: str, path: Path, sha256: str | None, n_retries: int, delay: float) -> None:
    """Save ``url`` at ``path``, and check it against its SHA-256 if that is known."""
    # scikit-learn's fetch_file retries too, but has no timeout, so a silent server would hang it.
    for attempt in range(n_retries + 1):
        try:
            _copy(url, path)
            break
        except (OSError, HTTPException) as error:
            failure = f"downloading {url} failed ({error})"
            # Trying again cannot mend a local fault, such as a full disk.
            if attempt == n_retries or not isinstance(error, _NETWORK_ERRORS):
                raise OSError(failure) from error
        warn(f"Trying again, since {failure}.")
        time.sleep(delay)
    if sha256 is not None and hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
        raise OSError(f"{url} is corrupt or has changed: its sha256 is not {sha256}")


def _copy(url: str, path: Path) -> None:
    with urllib.request.urlopen(url, timeout=_TIMEOUT) as response, path.open("wb") as file:
        shutil.copyfileobj(response, file)
        promised = response.headers.get("Content-Length", "")
    # A connection that closes early looks like the end of the file.
    received = path.stat().st_size
    if promised.isdecimal() and received < int(promised):
        raise ConnectionError(f"only {received} of {promised} bytes arrived")


def _check_counts(records: list[Record], source: Source) -> None:
    n_train = sum(record.split == "train" for record in records)
    n_classes = len({record.label for record in records})
    counts = (n_train, len(records) - n_train, n_classes)
    if counts != source.counts:
        raise ValueError(
            f"expected {source.counts} training texts, test texts and classes, "
            f"but the download has {counts}"
        )


_SUBPACKAGES = (
    "integrate",
    "interpolate",
    "linalg",
    "ndimage",
    "optimize",
    "signal",
    "sparse",
    "special",
    "stats",
)


def load_docstrings() -> Bunch:
    """Load the summaries of the installed SciPy's functions, labelled by subpackage.

    There are about 1,100 texts in 9 classes, of which a quarter are set aside for testing. They
    are read at run time, so they vary a little with SciPy's version.

    Returns
    -------
    corpus : sklearn.utils.Bunch
        ``X_train`` and ``X_test`` are lists of str, ``y_train`` and ``y_test`` are arrays of str,
        and ``DESCR`` says where they come from.

    Examples
    --------
    >>> from sk_textgraph.datasets import load_docstrings
    >>> corpus = load_docstrings()
    >>> sorted(set(corpus.y_train.tolist()))[:3]
    ['integrate', 'interpolate', 'linalg']
    """
    labels: dict[str, str] = {}  # keyed by text, since aliases share a docstring
    for name in _SUBPACKAGES:
        module = importlib.import_module(f"scipy.{name}")
        for attribute in sorted(module.__all__):
            member = getattr(module, attribute)
            if not callable(member):
                continue
            summary = _summary(inspect.getdoc(member) or "")
            if summary:
                labels.setdefault(summary, name)
    return _to_bunch(
        split_records(list(labels), list(labels.values()), test_size=0.25),
        "Summaries of SciPy's functions and classes, labelled by subpackage. "
        "Written by the SciPy developers; BSD 3-Clause licence.",
    )


def _summary(docstring: str) -> str:
    """Return the first paragraph, skipping the signature that opens a compiled function's."""
    for paragraph in docstring.split("\n\n"):
        text = " ".join(paragraph.split())
        before_bracket, _, _ = text.partition("(")
        if not before_bracket.isidentifier():
            return text
    return ""


def _to_bunch(records: Sequence[Record], description: str) -> Bunch:
    bunch = Bunch(DESCR=description)
    for split in "train", "test":
        part = [record for record in records if record.split == split]
        bunch[f"X_{split}"] = [record.text for record in part]
        bunch[f"y_{split}"] = np.array([record.label for record in part])
    return bunch
