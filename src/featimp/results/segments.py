"""Permutation importance, segment by segment."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from featimp.arrays import Floats, Indices
from featimp.results.importances import Frame, FrameLibrary, Importances, as_frame, panel_of
from featimp.results.saving import Provenance, Saved
from featimp.results.statistics import Adjustment, adjusted
from featimp.results.tables import to_html, to_text
from featimp.results.view import MARK, TOP, View, optional_matplotlib, ranking

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SHOWN_SEGMENTS = 6


@dataclass(frozen=True, eq=False, repr=False)
class Segments(Saved):
    """An `Importances` for each segment: `parts["north"]`.

    Attributes
    ----------
    parts : dict from a label to an `Importances`
    whole : Importances
        What `permutation_importance` gives.
    sizes, weights : arrays by segment
        The number of rows, and the share of the weight.
    differences : array by feature
        The p-values of `p_values(adjust=None)`.
    are_periods : bool
        Whether the labels are dates or years.
    provenance : Provenance
        The method, model class, scorer, rows, repeats, seed and version that made it.

    Examples
    --------
    >>> import featimp
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(600, 6, random_state=0)
    >>> forest = featimp.RandomForestRegressor(50, random_state=0).fit(X[:400], y[:400])
    >>> parts = featimp.segment_importance(forest, X[400:], y[400:], X[400:, 5] > 0.5)
    >>> means = [part.importances_mean for part in parts.values()]
    >>> bool(abs(parts.weights @ means - parts.whole.importances_mean).max() < 1e-12)
    True
    """

    parts: dict[Any, Importances]
    whole: Importances
    sizes: Indices
    weights: Floats
    differences: Floats
    are_periods: bool
    provenance: Provenance | None = None

    @property
    def labels(self) -> list[Any]:
        """Those of the segments, in order."""
        return list(self.parts)

    @property
    def feature_names(self) -> list[str]:
        """The same for every segment."""
        return self.whole.feature_names

    @property
    def scoring(self) -> str | None:
        """The scorer's name."""
        return self.whole.scoring

    def __getitem__(self, label: Any) -> Importances:
        by_text = {str(known): part for known, part in self.parts.items()}
        if label in self.parts or str(label) in by_text:
            return self.parts[label] if label in self.parts else by_text[str(label)]
        raise KeyError(f"expected one of labels, got {label!r}")

    def __iter__(self) -> Iterator[Any]:
        return iter(self.parts)

    def __len__(self) -> int:
        return len(self.parts)

    def items(self) -> list[tuple[Any, Importances]]:
        """Each segment's label and result."""
        return list(self.parts.items())

    def values(self) -> list[Importances]:
        """Each segment's result."""
        return list(self.parts.values())

    def p_values(self, adjust: Adjustment = "holm") -> Floats:
        """For each feature, against its importance being the same in every segment.

        Segments of fewer than 30 rows aren't tested, and without any other the value is NaN.
        `adjust` is over the features, as in `Importances.p_values`.
        """
        return adjusted(self.differences, adjust)

    def to_frame(self, library: FrameLibrary = "pandas", *, level: float = 0.95) -> Frame:
        """A row per segment and feature: `segment` as text, `rows`, `feature`, `mean`, `ci_low`,
        `ci_high`, and the feature's `p_holm` for a difference between segments."""
        panels, n = [panel_of(part, level) for part in self.values()], len(self.feature_names)
        low, high = np.hstack([panel.interval or np.full((2, n), np.nan) for panel in panels])
        columns = {
            "segment": [str(label) for label in self for _ in range(n)],
            "rows": self.sizes.repeat(n),
            "feature": self.feature_names * len(self),
            "mean": np.concatenate([panel.mean for panel in panels]),
            "ci_low": low,
            "ci_high": high,
            "p_holm": np.tile(self.p_values(), len(self)),
        }
        frame: Frame = as_frame(columns, library)
        return frame

    def plot(self, ax: "Axes | None" = None, *, top: int | None = 10) -> "Axes":
        """Draw the `top` features as a heat map, or as lines where the labels are periods."""
        with optional_matplotlib():
            from featimp.results.segment_figures import plot_segments

        return plot_segments(self, ax, top)

    def __repr__(self) -> str:
        return to_text(self._view())

    def _repr_html_(self) -> str:
        return to_html(self._view())

    def _largest(self, count: int) -> list[Any]:
        return [self.labels[at] for at in np.sort(ranking(self.weights)[:count])]

    def _view(self) -> View:
        labels, differs = self._largest(SHOWN_SEGMENTS), self.p_values() < 0.05
        panels = [
            replace(panel_of(self[each], 0.95), label=str(each), interval=None) for each in labels
        ]
        some = f"the {len(labels)} largest of " * (len(labels) < len(self))
        return View(
            title=f"Importance by segment: {self.whole.quantity}",
            subtitle=f"{some}{len(self):,} segments",
            names=self.feature_names,
            panels=panels,
            rows=ranking(self.whole.importances_mean)[:TOP],
            marked=differs,
            notes=[f"{MARK} Differs between segments (p < 0.05, allowing for the many features)."]
            * bool(differs.any()),
        )
