"""A module for each subject. Its docstring gives the method, and ``TABLES`` its tables."""

import pkgutil
from importlib import import_module


def subjects():
    return [module.name for module in pkgutil.iter_modules(__path__)]


def find(name):
    """Return the module, and the functions that print the tables, of SUBJECT or SUBJECT.TABLE."""
    subject, _, wanted = name.partition(".")
    if subject not in subjects():
        raise LookupError(f"There is no subject {subject!r}. Choose from {', '.join(subjects())}.")
    module = import_module(f"{__name__}.{subject}")
    tables = {table.__name__: table for table in module.TABLES}
    if wanted and wanted not in tables:
        raise LookupError(f"{subject} has no table {wanted!r}. Choose from {', '.join(tables)}.")
    return module, [tables[wanted]] if wanted else module.TABLES
