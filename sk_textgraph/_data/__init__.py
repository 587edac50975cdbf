"""From ``X``, ``y``, weights and groups to the training data of a fit."""
