"""Strings in, token ids out. This layer knows nothing of labels or graphs."""
