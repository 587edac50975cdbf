"""Torch modules, their batches and their training. No other layer imports torch."""
