"""The DGoW network and its interchangeable parts."""
