"""Cross-validation for labels that overlap in time."""
