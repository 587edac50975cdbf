"""Cutting a column's numbers or dates into bins that a person can read."""

import datetime as dt
from itertools import pairwise

import numpy as np

# Coarse bins learn from few rows, and fine ones add detail where there are many.
_N_BINS = (4, 16, 64)
_FEWEST_ROWS = 10  # in a bin, on average, at any but the coarsest resolution


def bin_edges(values: np.ndarray) -> list[list[float]]:
    """Return the edges between bins of about equal counts, at each resolution."""
    values = np.sort(values[np.isfinite(values)])
    distinct = np.unique(values)
    resolutions: list[list[float]] = []
    for n_bins in _N_BINS:
        if len(distinct) < 2 or (resolutions and len(values) < n_bins * _FEWEST_ROWS):
            break
        quantiles = values[np.arange(1, n_bins) * len(values) // n_bins]
        # A value that spans several quantiles gets a bin of its own, up to the next value.
        levels, counts = np.unique(quantiles, return_counts=True)
        common = levels[(counts > 1) | (levels == distinct[0])]
        following = np.searchsorted(distinct, common, side="right")
        edges = np.union1d(levels, distinct[following[following < len(distinct)]])
        edges = _rounded(edges[edges > distinct[0]], distinct[0]).tolist()
        if edges not in resolutions:
            resolutions.append(edges)
    return resolutions


def bin_names(edges: list[float], unit: str) -> list[str]:
    """Name the bins. Each holds its lower edge and not its upper one."""
    spell = _spell_date if unit == "date" else _spell_number
    between = [
        spell(low) if unit != "number" and high == low + 1 else f"{spell(low)} to {spell(high)}"
        for low, high in pairwise(edges)
    ]
    if unit == "date":
        return [f"before {spell(edges[0])}", *between, f"{spell(edges[-1])} or later"]
    return [f"below {spell(edges[0])}", *between, f"{spell(edges[-1])} or more"]


def _rounded(edges: np.ndarray, least: float) -> np.ndarray:
    """Keep just enough decimals to tell neighbours apart, rounding down so that no value moves."""
    gaps = np.diff(edges, prepend=least)
    decimals = np.clip(np.ceil(-np.log10(gaps)) + 1, 0, 300).astype(int).tolist()
    rounded = [_round_down(*pair) for pair in zip(edges.tolist(), decimals, strict=True)]
    return np.unique(rounded)


def _round_down(value: float, decimals: int) -> float:
    nearest = round(value, decimals)
    return nearest if nearest <= value else round(nearest - 10.0**-decimals, decimals)


def _spell_number(value: float) -> str:
    return repr(value).removesuffix(".0")


def _spell_date(ordinal: float) -> str:
    return dt.date.fromordinal(int(ordinal)).isoformat()
