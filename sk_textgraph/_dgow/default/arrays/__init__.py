"""The default network as NumPy arrays, which run and train without torch."""
