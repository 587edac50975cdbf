"""The public estimators: parameters, labels, fitting and saved state."""
