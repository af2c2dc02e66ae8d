"""Several results side by side."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from featimp.arrays import Floats
from featimp.errors import EmptyInputError, FeatureImportanceError
from featimp.results.attributions import Attributions
from featimp.results.importances import Frame, FrameLibrary, Importances, panel_of, ranked_frame
from featimp.results.saving import as_json
from featimp.results.tables import to_html, to_text
from featimp.results.view import MARK, TOP, Panel, View, optional_matplotlib, ranking

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow
    from matplotlib.figure import Figure

# Deep trees give nearly every feature some MDI, so a trace of it doesn't count as a rating.
RATED_SHARE = 0.1


def compare(
    results: Mapping[str, Importances | Attributions], *, level: float = 0.95
) -> "Comparison":
    """Put the results of several methods or models side by side, matched by feature name.

    Parameters
    ----------
    results : dict from a label to an `Importances` or `Attributions`
        A method's dict of results by scorer will do.
    level : float
        The level of the confidence intervals.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import featimp
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(300, 6, random_state=0)
    >>> forest = featimp.RandomForestRegressor(50, random_state=0).fit(X, y)
    >>> mdi = featimp.mean_decrease_impurity(forest)
    >>> out_of_bag = featimp.oob_permutation_importance(forest, X, y, random_state=0)
    >>> featimp.compare({"MDI": mdi, "out of bag": out_of_bag}).unconfirmed
    ['x5']
    """
    expected = "results must be a dict from a label to an Importances"
    if not isinstance(results, Mapping):
        raise FeatureImportanceError(f"{expected}, got {type(results).__name__}")
    if not results:
        raise EmptyInputError(f"{expected}, got an empty one")
    for label, result in results.items():
        if not isinstance(result, Importances | Attributions):
            raise FeatureImportanceError(f"{expected}, got {type(result).__name__} for {label!r}")
    labelled = {
        str(label): result.importances() if isinstance(result, Attributions) else result
        for label, result in results.items()
    }
    if len(labelled) < len(results):
        raise FeatureImportanceError(f"results must have distinct labels, got {list(results)}")
    comparison = Comparison(labelled, level)
    comparison._panels()  # a bad level fails here, not at the first display
    return comparison


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Results side by side, as `compare` returns them. Features are ordered by their mean rank.

    Parameters
    ----------
    results : dict from a label to an `Importances`
    level : float
        The level of the confidence intervals.

    Examples
    --------
    >>> import featimp
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(300, 6, random_state=0)
    >>> forest = featimp.RandomForestRegressor(50, random_state=0).fit(X, y)
    >>> mdi = featimp.mean_decrease_impurity(forest)
    >>> out_of_bag = featimp.oob_permutation_importance(forest, X, y, random_state=0)
    >>> featimp.compare({"MDI": mdi, "out of bag": out_of_bag}).unconfirmed
    ['x5']
    """

    results: dict[str, Importances]
    level: float = 0.95

    @property
    def feature_names(self) -> list[str]:
        """Every feature of any result, in order of first appearance."""
        every = (name for result in self.results.values() for name in result.feature_names)
        return list(dict.fromkeys(every))

    @property
    def rank_agreement(self) -> dict[tuple[str, str], float]:
        """Kendall's tau for each pair of labels, over the features that both results have.

        1 is the same order and -1 the reverse. It is NaN where either puts them in no order.
        """
        return _agreement(self._panels())

    @property
    def unconfirmed(self) -> list[str]:
        """The features that MDI rates, though none of their held-out intervals lies above 0.

        MDI rates a feature when it gives it at least a tenth of an equal share. Such a feature is
        noise that the trees fitted, has substitutes, or matters too little to show on these rows.
        """
        view = self._view()
        return [view.names[row] for row in view.rows if view.marked[row]]

    @overload
    def to_frame(self, library: Literal["pandas"] = ...) -> "pandas.DataFrame": ...
    @overload
    def to_frame(self, library: Literal["polars"]) -> "polars.DataFrame": ...
    @overload
    def to_frame(self, library: Literal["pyarrow"]) -> "pyarrow.Table": ...
    def to_frame(self, library: FrameLibrary = "pandas") -> Frame:
        """A pandas, Polars or Arrow table with a row per feature, the most important first.

        Each label has a column of means, then "<label> ci_low" and "<label> ci_high" where it has
        an interval. The last column, "unconfirmed", is true for the features so listed.
        """
        view = self._view()
        columns: list[tuple[str, Any]] = []
        for panel in view.panels:
            columns.append((panel.label, panel.mean))
            if panel.interval is not None:
                low, high = panel.interval
                columns += [(f"{panel.label} ci_low", low), (f"{panel.label} ci_high", high)]
        columns.append(("unconfirmed", view.marked))
        headings = ["feature", *(heading for heading, _ in columns)]
        if len(set(headings)) < len(headings):
            raise FeatureImportanceError(
                f"results must have labels that give distinct columns, got the columns {headings}"
            )
        return ranked_frame(view, dict(columns), library)

    def plot(self, *, top: int | None = TOP) -> "Figure":
        """Draw a panel per result, each on its own scale, and return the Matplotlib figure.

        Only the `top` features are drawn; None draws all.
        """
        with optional_matplotlib():
            from featimp.results.figures import plot_comparison

        return plot_comparison(self._view().head(top))

    def to_json(self) -> str:
        """The level and each result, as JSON text."""
        return as_json(self)

    def __repr__(self) -> str:
        return to_text(self._view().head(TOP))

    def _repr_html_(self) -> str:
        return to_html(self._view().head(TOP))

    def _panels(self) -> list[Panel]:
        positions = {name: position for position, name in enumerate(self.feature_names)}

        def align(values: Floats, result: Importances) -> Floats:
            aligned = np.full(len(positions), np.nan)
            aligned[[positions[name] for name in result.feature_names]] = values
            return aligned

        panels = []
        for label, result in self.results.items():
            panel = panel_of(result, self.level)
            ends = panel.interval
            interval = ends and (align(ends[0], result), align(ends[1], result))
            panels.append(
                replace(panel, label=label, mean=align(panel.mean, result), interval=interval)
            )
        return panels

    def _marked(self, panels: list[Panel]) -> NDArray[np.bool_]:
        rated, tested, confirmed = np.zeros((3, len(panels[0].mean)), dtype=bool)
        for panel, result in zip(panels, self.results.values(), strict=True):
            if panel.is_markable:
                equal_share = np.nansum(panel.mean) / len(result.feature_names)
                rated |= (panel.mean > 0) & (panel.mean >= RATED_SHARE * equal_share)
            elif panel.interval is not None and panel.zero_is_no_effect:
                tested |= ~np.isnan(panel.interval[0])
                confirmed |= panel.interval[0] > 0
        return np.asarray(rated & tested & ~confirmed)

    def _view(self) -> View:
        panels = self._panels()
        marked = self._marked(panels)
        notes = [f"{panel.label}: {panel.quantity}; {panel.interval_note}." for panel in panels]
        notes += [f"{label}: {note}" for label, r in self.results.items() for note in r.notes]
        if pairs := _agreement(panels):
            each = "; ".join(f"{one} and {other} {tau:z.2f}" for (one, other), tau in pairs.items())
            notes.append(f"Rank agreement (Kendall's tau): {each}.")
        if marked.any():
            notes.append(f"{MARK} Rated by MDI, but no held-out interval lies above 0.")
        return View(
            title="Feature importance compared",
            subtitle="ordered by mean rank",
            names=self.feature_names,
            panels=panels,
            rows=ranking(_mean_rank(panels)),
            marked=marked,
            notes=notes,
        )


def _mean_rank(panels: list[Panel]) -> Floats:
    """Negated, so that the best feature has the largest value."""
    ranks = np.array([stats.rankdata(-panel.mean, nan_policy="omit") for panel in panels])
    return np.asarray(-np.ma.masked_invalid(ranks).mean(axis=0).filled(np.nan))


def _agreement(panels: list[Panel]) -> dict[tuple[str, str], float]:
    pairs = {}
    for one, other in combinations(panels, 2):
        shared = ~np.isnan(one.mean) & ~np.isnan(other.mean)
        both = one.mean[shared], other.mean[shared]
        pairs[one.label, other.label] = stats.kendalltau(*both)[0] if shared.sum() > 1 else np.nan
    return pairs
