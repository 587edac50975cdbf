"""Fitting one model to a Dask collection, a shard at a time, and predicting one lazily.

Only ``classifier.py`` may be imported without Dask.
"""
