"""The four ways to fit the linear model: in memory, with unlabelled texts, by batch and on Dask."""
