"""``DGoWClassifier``: the default model and the published one, and the network that they share."""
