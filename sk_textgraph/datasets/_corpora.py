"""Downloading, checking and caching the benchmark corpora."""

import hashlib
import json
import lzma
import os
import shutil
import tarfile
import tempfile
import urllib.request
import zipfile
import zlib
from http.client import HTTPException
from pathlib import Path

from sklearn.utils import Bunch

from sk_textgraph.datasets._records import Record, to_bunch
from sk_textgraph.datasets._sources import SOURCES, Source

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


def fetch_corpus(name: str, data_home: str | os.PathLike[str] | None = None) -> Bunch:
    """Load a benchmark corpus, downloading it the first time.

    Parameters
    ----------
    name : {"r8", "r52", "ohsumed", "mr", "20ng", "bbc", "imdb", "banking77"}
        The corpus. Its ``DESCR`` says who made it and on what terms.
    data_home : str or path, default=None
        The cache folder. By default it is the ``SK_TEXTGRAPH_DATA`` environment variable, or
        else ``~/sk_textgraph_data``.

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
    The cache holds a JSON object a line, so a folder can be filled without the network:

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
    home = data_home or os.environ.get("SK_TEXTGRAPH_DATA") or "~/sk_textgraph_data"
    path = Path(home).expanduser() / f"{name}.jsonl.xz"
    if not path.exists():
        try:
            _fill_cache(SOURCES[name], path)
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
    return to_bunch(records, SOURCES[name].description)


def _fill_cache(source: Source, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Beside the cache, so that the last step is an atomic rename.
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        folder = Path(scratch)
        for name, sha256 in source.files.items():
            _download(f"{source.base_url}/{name}", folder / name, sha256)
        records = source.read(folder, source)
        n_train = sum(record.split == "train" for record in records)
        counts = (n_train, len(records) - n_train, len({record.label for record in records}))
        if counts != source.counts:
            raise ValueError(
                f"expected {source.counts} training texts, test texts and classes, "
                f"but the download has {counts}"
            )
        with lzma.open(folder / path.name, "wt", encoding="utf-8", preset=1) as file:
            file.writelines(json.dumps(record._asdict()) + "\n" for record in records)
        (folder / path.name).replace(path)


def _download(url: str, path: Path, sha256: str | None) -> None:
    try:
        with urllib.request.urlopen(url, timeout=60) as response, path.open("wb") as file:
            shutil.copyfileobj(response, file)
    except (OSError, HTTPException) as error:
        raise OSError(f"downloading {url} failed ({error})") from error
    if sha256 is not None and hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
        raise OSError(f"{url} is corrupt or has changed: its sha256 is not {sha256}")
