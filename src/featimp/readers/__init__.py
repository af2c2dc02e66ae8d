"""Fitted models, brought to the forms that the compiled engines evaluate."""
