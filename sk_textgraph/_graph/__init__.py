"""Counts, graphs and evidence, as pure functions and plain data."""
