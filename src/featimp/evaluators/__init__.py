"""A model's outputs under a replacement, tile by tile."""
