"""What the estimators share: parameters, texts, labels and saved state."""
