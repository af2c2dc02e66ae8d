"""Scorers, and their compiled forms."""
