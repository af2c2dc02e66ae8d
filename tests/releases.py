"""Marks for tests that need a newer library than the oldest that featimp allows."""

import pytest

from featimp.readers.identity import SKLEARN_RELEASE as SKLEARN

needs_multiclass_brier = pytest.mark.skipif(
    SKLEARN < (1, 7), reason="scikit-learn has a Brier score of several classes from 1.7"
)
