"""From a model's outputs, tile by tile, to drops in score and their errors."""
