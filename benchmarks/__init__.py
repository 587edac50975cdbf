"""The measurements behind the docs. ``python -m benchmarks`` says how to run them."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
