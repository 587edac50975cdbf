"""Window counts, PMI, centralities and spectra, as pure functions on SciPy matrices."""
