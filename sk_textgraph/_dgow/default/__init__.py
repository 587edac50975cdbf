"""The default model: a small network that corrects the linear model."""
