"""What every layer may use: jobs, optional imports, and quick work on arrays."""
