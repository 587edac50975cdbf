"""When to trust a model: its held-out record, drift, and columns that give the label away."""
