"""Shapley values, row by row."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from featimp.arrays import Array, Floats, Matrix
from featimp.errors import FeatureImportanceError
from featimp.results.importances import Frame, FrameLibrary, Importances, as_frame
from featimp.results.saving import Provenance, Saved
from featimp.results.view import choose_output, of_output, optional_matplotlib

if TYPE_CHECKING:
    import shap
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Attributions(Saved):
    """How far each feature moves each row's output. A row's values and its base add up to it.

    Methods that take `output` need it where there are several: a class, or a position. With two
    classes it is the second by default.

    Attributes
    ----------
    values : ndarray of rows by features, and by outputs where there are several
    base_values : ndarray of rows, and outputs
        The average output.
    feature_names : list of str
    stderr : ndarray like `values`, or None where those are exact
    feature_values : ndarray of rows by features
        The cells of X, with NaN for gaps and for groups of columns.
    levels : dict
        For the position of each category feature, the levels that its `feature_values` count.
    times : list of int
        The positions of the features whose `feature_values` are microseconds.
    unit : str
        Such as "log-odds", "probability" or "log of the target".
    background : str
        What an absent feature takes its values from.
    output_names : list of str
        Empty for a single output.
    engine : {"compiled", "predict"}
    engine_reason : str
    provenance : Provenance
        The method, model class, rows, seed and version that made it.

    Examples
    --------
    >>> import featimp
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(300, 6, random_state=0)
    >>> found = featimp.shap_values(featimp.RandomForestRegressor(50).fit(X, y), X)
    >>> found.values.shape, found.unit
    ((300, 6), 'prediction')
    """

    values: Floats
    base_values: Floats
    feature_names: list[str]
    stderr: Floats | None
    feature_values: Matrix
    levels: dict[int, list[str]]
    times: list[int]
    unit: str
    background: str
    output_names: list[str]
    engine: Literal["compiled", "predict"]
    engine_reason: str
    provenance: Provenance | None = None

    def to_frame(self, library: FrameLibrary = "pandas", *, output: Any = None) -> Frame:
        """A pandas, Polars or Arrow table of the values, with a column per feature."""
        columns = self._of(output).values.T
        frame: Frame = as_frame(dict(zip(self.feature_names, columns, strict=True)), library)
        return frame

    def to_shap(self) -> "shap.Explanation":
        """The same for the shap package's plots. It needs that package."""
        import shap

        shown = None
        if self.levels or self.times:
            shown = np.array([self._cells(at) for at in range(len(self.feature_names))]).T
        return shap.Explanation(
            self.values,
            self.base_values,
            self.feature_values,
            shown,
            feature_names=list(self.feature_names),
            output_names=self.output_names or None,
            error_std=self.stderr,
        )

    def importances(self) -> Importances:
        """Each feature's mean size, added over outputs. `shap_importance` has an interval too."""
        is_binary = self.unit == "probability" and len(self.output_names) == 2
        sizes = np.abs(self.values[..., 1] if is_binary else self.values).mean(axis=0)
        how = "Exact" if self.stderr is None else "Sampled"
        return Importances(
            self.feature_names,
            sizes.reshape(len(sizes), -1).sum(axis=1, keepdims=True),
            "shap_values",
            "exact" if self.stderr is None else "repeats",
            "shap_importance gives one",
            engine=self.engine,
            engine_reason=self.engine_reason,
            quantity=f"mean size of the Shapley value, in {self.unit}",
            title=f"Shapley values of {len(self.values):,} row{'s' * (len(self.values) > 1)}",
            zero_is_no_effect=False,
            notes=(f"{how}, against {self.background}.",),
            provenance=self.provenance,
        )

    def plot(self, ax: "Axes | None" = None, *, top: int | None = 12, output: Any = None) -> "Axes":
        """Draw a beeswarm: a dot per row and `top` feature, coloured by the feature's value."""
        with optional_matplotlib():
            from featimp.results.attribution_figures import beeswarm

        return beeswarm(self._of(output), ax, top)

    def plot_row(
        self, row: int, ax: "Axes | None" = None, *, top: int | None = 10, output: Any = None
    ) -> "Axes":
        """Draw a waterfall from the average output to that of the row at this position."""
        with optional_matplotlib():
            from featimp.results.attribution_figures import waterfall

        if not (isinstance(row, Integral) and -len(self.values) <= row < len(self.values)):
            raise FeatureImportanceError(
                f"row must be a position among the {len(self.values)} rows, got {row!r}"
            )
        return waterfall(self._of(output), row % len(self.values), ax, top)

    def plot_feature(self, name: str, ax: "Axes | None" = None, *, output: Any = None) -> "Axes":
        """Draw a feature's Shapley values against its own values."""
        with optional_matplotlib():
            from featimp.results.attribution_figures import dependence

        if str(name) not in self.feature_names:
            raise FeatureImportanceError(f"name must be one of feature_names, got {name!r}")
        return dependence(self._of(output), self.feature_names.index(str(name)), ax)

    def __repr__(self) -> str:
        return repr(self.importances())

    def _repr_html_(self) -> str:
        return self.importances()._repr_html_()

    def _of(self, output: Any) -> "Attributions":
        at = choose_output(self.output_names, output, self.unit == "probability")
        if at is None:
            return self
        unit = of_output(self.unit, self.output_names[at])
        one = {"values": self.values[..., at], "base_values": self.base_values[:, at]}
        return replace(self, **one, stderr=None, unit=unit, output_names=[])  # type: ignore[arg-type]

    def _cells(self, feature: int) -> Array:
        """A feature's values as the user knows them."""
        values = self.feature_values[:, feature]
        if feature in self.levels:
            codes = np.nan_to_num(values, nan=-1).astype(np.int64)
            return np.array([*self.levels[feature], np.nan], object)[codes]
        if feature in self.times:
            return np.datetime_as_string(values.astype("M8[us]"), "auto").astype(object)
        return values.astype(object)
