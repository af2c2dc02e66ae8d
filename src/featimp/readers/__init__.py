"""Fitted models, brought to the forms that the compiled engines evaluate."""

from featimp.readers.bare import as_estimator
from featimp.readers.models import read_model
from featimp.readers.pipelines import Peeled, peel
from featimp.readers.reading import Linear, Reading, Unreadable

__all__ = [
    "Linear",
    "Peeled",
    "Reading",
    "Unreadable",
    "as_estimator",
    "peel",
    "read_model",
]
