"""What to say when a library is missing. This file needs only the standard library."""

import json
import shlex
from importlib import metadata
from urllib.parse import urlparse
from urllib.request import url2pathname


def how_to_install(module: str | None, extra: str) -> str:
    """Return a line that names a missing module, and the command that installs its extra."""
    return f"{module} is not installed. Run: pip install {shlex.quote(_requirement(extra))}"


def _requirement(extra: str) -> str:
    """Return the package with an extra, from where pip took it, since it is not on PyPI."""
    try:
        origin = json.loads(
            metadata.distribution("sk-textgraph").read_text("direct_url.json") or ""
        )
    except (metadata.PackageNotFoundError, ValueError):
        return f"PATH_OF_THE_CLONE[{extra}]"
    if "vcs_info" in origin:
        url = origin["url"].replace("file:///", "file://localhost/")  # an old pip needs a host
        return f"sk-textgraph[{extra}] @ {origin['vcs_info']['vcs']}+{url}"
    address = urlparse(origin["url"])
    if address.scheme == "file":
        return f"{url2pathname(address.path)}[{extra}]"
    return f"sk-textgraph[{extra}] @ {origin['url']}"
