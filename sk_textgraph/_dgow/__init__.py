"""``DGoWClassifier``: the default model and the published one."""
