"""A model's responses under every shuffle, and the drops in score that follow."""
