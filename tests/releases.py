"""Marks for tests that need a newer library than the oldest that featimp allows."""

import pytest
import sklearn
from packaging.version import Version

SKLEARN = Version(sklearn.__version__).release
needs_multiclass_brier = pytest.mark.skipif(
    SKLEARN < (1, 7), reason="scikit-learn has a Brier score of several classes from 1.7"
)
