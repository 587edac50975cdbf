"""A pretrained encoder's text vectors, as a second source of logits."""
