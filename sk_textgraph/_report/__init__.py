"""``evaluate`` and its ``Report``. They use only what is public of an estimator."""
