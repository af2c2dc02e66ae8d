"""The importance methods."""
