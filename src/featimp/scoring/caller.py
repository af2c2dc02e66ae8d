"""A fitted model as scorers see it."""

from dataclasses import dataclass
from typing import Any

from featimp.arrays import Array
from featimp.errors import FeatureImportanceError
from featimp.readers import bare
from featimp.readers.identity import kind_of


@dataclass(frozen=True)
class Caller:
    """`classes` is None unless the model predicts one label per row."""

    model: Any
    classes: Array | None = None

    @property
    def is_bare(self) -> bool:
        return kind_of(self.model) in bare.WRAPPERS

    @property
    def original(self) -> Any:
        """The model as the user gave it."""
        return self.model.booster if self.is_bare else self.model

    def offers(self, method: str) -> bool:
        return callable(getattr(self.model, method, None))


def as_probabilities(answer: Array, method: str) -> Array:
    if not -1e-6 <= answer.min() <= answer.max() <= 1 + 1e-6:
        raise FeatureImportanceError(
            f"{method} must return 0 to 1 for a scorer of classes, got {answer.min()} to "
            f"{answer.max()}. If those aren't probabilities, choose another scorer"
        )
    return answer
