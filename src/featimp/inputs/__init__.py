"""What users pass in: tables, targets, weights and choices of features."""
