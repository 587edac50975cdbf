"""What an explanation holds, and how it is shown. This layer knows nothing of models."""
