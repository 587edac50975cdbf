"""Warning at the user's own line, however deep in the package the cause is found."""

import inspect
import warnings


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    frame = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("sk_textgraph."):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)
