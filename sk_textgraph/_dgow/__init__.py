"""``DGoWClassifier``, and the steps behind it."""
