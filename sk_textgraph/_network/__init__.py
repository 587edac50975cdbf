"""Torch modules, their batches and their training."""
