"""The linear model in a service: the kernels that predict, and compression."""
