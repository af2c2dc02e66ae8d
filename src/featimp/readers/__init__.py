"""Fitted models, brought to parts. Importing a reader's module enters it in `families.FAMILIES`."""

from featimp.readers import (  # noqa: F401
    bare,
    calibration,
    ensembles,
    own,
    sklearn_boosting,
    sklearn_linear,
    wrappers,
)
from featimp.readers.families import read

__all__ = ["read"]
