"""Feature importance: which features a model depends on, and how sure that is."""

from featimp.errors import (
    EmptyInputError,
    FeatureImportanceError,
    LengthMismatchError,
    PredictionCountError,
    RaggedInputError,
    SplitIndexError,
)
from featimp.results.comparison import Comparison, compare
from featimp.results.importances import Importances

__all__ = [
    "Comparison",
    "EmptyInputError",
    "FeatureImportanceError",
    "Importances",
    "LengthMismatchError",
    "PredictionCountError",
    "RaggedInputError",
    "SplitIndexError",
    "compare",
]
