"""Fitted models, brought to parts. Importing a reader's module enters it in `families.FAMILIES`."""

from featimp.readers import bare, own, sklearn_boosting, sklearn_linear, wrappers  # noqa: F401
from featimp.readers.families import read

__all__ = ["read"]
