"""Choosing which texts to label next. It uses only an estimator's public methods."""
