"""Importing the packages that only some features need."""

import warnings
from importlib import import_module
from typing import Any


def require(module: str, purpose: str) -> Any:
    try:
        with warnings.catch_warnings():  # some add filters as they load
            return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(f"{purpose} needs {package}: pip install {package}") from error
