"""The errors that featimp raises for bad input."""


class FeatureImportanceError(ValueError):
    """An argument isn't what the call needs."""


class EmptyInputError(FeatureImportanceError):
    """X, y, the splits, or one side of a split is empty."""


class LengthMismatchError(FeatureImportanceError):
    """An argument's length doesn't match X."""


class RaggedInputError(FeatureImportanceError):
    """The rows of X differ in length."""


class SplitIndexError(FeatureImportanceError):
    """A split index isn't a row of X."""


class PredictionCountError(FeatureImportanceError):
    """The model didn't return one prediction per row."""
