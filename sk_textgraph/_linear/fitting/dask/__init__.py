"""Fitting one model to a Dask collection, a shard at a time. Importing it needs Dask."""
