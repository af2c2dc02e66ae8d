"""Curves of a model's output against each feature."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

from featimp.arrays import Array, Floats
from featimp.results.importances import Frame, FrameLibrary, Importances, as_frame
from featimp.results.saving import Provenance, Saved
from featimp.results.view import optional_matplotlib, point_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EffectKind: TypeAlias = Literal["average", "individual", "accumulated"]


@dataclass(frozen=True, eq=False)
class Effect:
    """One feature of an `Effects`. Several outputs are a first axis of the curves."""

    name: str
    grid: Array  # numbers, times, or levels as objects; a gap is last
    average: Floats  # by point
    individual: Floats | None  # rows by points
    shares: Floats  # of the rows, at each point or between it and the one before

    @property
    def is_levels(self) -> bool:
        return bool(self.grid.dtype == object)

    @property
    def is_gap(self) -> Array:
        return np.asarray(self.grid != self.grid)

    @property
    def sizes(self) -> Floats:
        """For each output, the curve's standard deviation over the rows."""
        curves, shares = np.atleast_2d(self.average), self.shares / (self.shares.sum() or 1)
        curves = curves - curves[:, :1]
        return np.asarray(np.sqrt((curves - (curves @ shares)[:, None]) ** 2 @ shares))


@dataclass(frozen=True, eq=False, repr=False)
class Effects(Saved):
    """Curves by feature. `effects["age"]` has `grid`, `average`, `individual` and `shares`.

    Attributes
    ----------
    feature_names : list of str
    grids, averages, individuals, shares : lists by feature
        What `effects[name]` gives. `individuals` is None unless `kind` is "individual".
    kind : {"average", "individual", "accumulated"}
    unit : str
        Such as "prediction" or "probability of yes".
    output_names : list of str
        Empty for a single output. With several, they are the curves' first axis.
    engine : {"compiled", "predict"}
    engine_reason : str
    provenance : Provenance
        The method, model class, rows and version that made it.

    Examples
    --------
    >>> import featimp
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(600, 6, random_state=0)
    >>> forest = featimp.RandomForestRegressor(50, random_state=0).fit(X[:400], y[:400])
    >>> featimp.feature_effects(forest, X, kind="individual")["x0"].individual.shape
    (600, 100)
    """

    feature_names: list[str]
    grids: list[Array]
    averages: list[Floats]
    individuals: list[Floats] | None
    shares: list[Array]
    kind: EffectKind
    unit: str
    output_names: list[str]
    engine: Literal["compiled", "predict"]
    engine_reason: str
    provenance: Provenance | None = None

    def __getitem__(self, name: Any) -> Effect:
        if str(name) not in self.feature_names:
            raise KeyError(f"expected one of feature_names, got {name!r}")
        at = self.feature_names.index(str(name))
        individual = None if self.individuals is None else self.individuals[at]
        return Effect(str(name), self.grids[at], self.averages[at], individual, self.shares[at])

    def __iter__(self) -> Iterator[str]:
        return iter(self.feature_names)

    def importances(self) -> Importances:
        """How much each curve varies over the rows: its standard deviation, added over outputs."""
        return Importances(
            self.feature_names,
            np.array([[self[name].sizes.sum()] for name in self]),
            "feature_effects",
            "exact",
            "the curves describe the model on these rows",
            engine=self.engine,
            engine_reason=self.engine_reason,
            quantity=f"deviation of the curve, in {self.unit}",
            title=self._title,
            zero_is_no_effect=False,
            provenance=self.provenance,
        )

    def to_frame(self, library: FrameLibrary = "pandas") -> Frame:
        """A row per feature and point: `value` if that is a number, its `label`, the `share` of
        the rows, and `average`, or a column for each output."""
        numbers = [g if g.dtype.kind == "f" else np.full(len(g), np.nan) for g in self.grids]
        curves = np.hstack([np.atleast_2d(each) for each in self.averages])
        headings = [f"average {name}" for name in self.output_names] or ["average"]
        columns = {
            "feature": np.repeat(self.feature_names, list(map(len, self.grids))).tolist(),
            "value": np.concatenate(numbers),
            "label": [point_name(point) for grid in self.grids for point in grid],
            "share": np.concatenate(self.shares),
        }
        frame: Frame = as_frame(columns | dict(zip(headings, curves, strict=True)), library)
        return frame

    def plot(self, features: Any = None, *, top: int | None = 6, output: Any = None) -> "Figure":
        """Draw a panel for each of `features`, or of the `top` whose curves vary most, on one
        scale. Several outputs are a line each, unless `output` names one."""
        with optional_matplotlib():
            from featimp.results.effect_figures import plot_effects

        return plot_effects(self, features, top, output)

    def __repr__(self) -> str:
        return repr(self.importances())

    def _repr_html_(self) -> str:
        return self.importances()._repr_html_()

    @property
    def _title(self) -> str:
        return "Accumulated local effects" if self.kind == "accumulated" else "Partial dependence"
