"""A plain bidirectional LSTM."""
