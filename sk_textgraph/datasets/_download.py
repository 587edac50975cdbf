"""Downloading one file.

scikit-learn's ``fetch_file`` retries too, but has no timeout, so a silent server would hang it.
"""

import hashlib
import shutil
import ssl
import time
import urllib.request
from http.client import HTTPException
from pathlib import Path
from urllib.error import URLError

from sk_textgraph._utils.runtime import warn

_TIMEOUT = 60  # seconds of silence
_NETWORK_ERRORS = (URLError, TimeoutError, ConnectionError, HTTPException, ssl.SSLError)


def download(url: str, path: Path, sha256: str | None, n_retries: int, delay: float) -> None:
    """Save ``url`` at ``path``, and check it against its SHA-256 if that is known."""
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
