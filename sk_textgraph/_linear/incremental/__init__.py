"""``partial_fit``: adding a batch of texts to a fitted model, which keeps none of the old ones."""
