"""The result of every importance method."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, overload

import narwhals.stable.v2 as nw
import numpy as np

from featimp.arrays import Floats
from featimp.errors import FeatureImportanceError
from featimp.results.saving import Provenance, Saved
from featimp.results.statistics import (
    Adjustment,
    Summary,
    Uncertainty,
    summarise,
    t_interval,
    t_test,
)
from featimp.results.tables import to_html, to_text
from featimp.results.view import TOP, Panel, View, interval_name, optional_matplotlib, ranking

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow
    from matplotlib.axes import Axes

FrameLibrary: TypeAlias = Literal["pandas", "polars", "pyarrow"]
Frame: TypeAlias = "pandas.DataFrame | polars.DataFrame | pyarrow.Table"
BunchKey: TypeAlias = Literal["importances_mean", "importances_std", "importances"]

BUNCH_KEYS: tuple[BunchKey, ...] = ("importances_mean", "importances_std", "importances")


@dataclass(frozen=True)
class FeatureImportance:
    """One feature of an `Importances`."""

    name: str
    mean: float
    std: float
    stderr: float


@dataclass(frozen=True, eq=False, repr=False)
class Importances(Saved):
    """How much a model depends on each feature. Arrays are in the order of `feature_names`.

    `result["age"]` gives one feature. The keys of scikit-learn's result ("importances",
    "importances_mean" and "importances_std") always give those arrays, whatever the features are
    called; `feature(name)` reaches a feature with such a name.

    Attributes
    ----------
    feature_names : list of str
    importances : ndarray of shape (n_features, n_values)
        A value per repeat, fold or tree, as `over` says. NaN is left out of every statistic.
    method : str
        The function that gave the result, such as "permutation_importance".
    over : {"repeats", "folds", "trees", "exact"}
    uncertainty : Uncertainty or str
        What intervals and tests are built from, or the reason why there are none.
    baseline_score : float or None
        The model's score with nothing shuffled or dropped.
    scoring : str or None
    engine : {"compiled", "predict"}
        Whether the model was read into the kernels or called.
    engine_reason : str
        Why.
    quantity : str
        What the values measure, such as "drop in r2".
    title : str
        The heading of tables and figures. By default it is made from `method`.
    zero_is_no_effect : bool
        Whether a useless feature gets 0, without which there are no p-values.
    needs_confirming : bool
        Whether noise gets a share too, so that `compare` looks for held-out support.
    notes : tuple of str
        Cautions, which every display shows.
    raw : Importances or None
        For relative values, the drops themselves. The p-values are theirs.
    provenance : Provenance or None
        The method, model class, scorer, rows, repeats, seed and version that made it.

    Examples
    --------
    >>> import featimp
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(300, 6, random_state=0)
    >>> forest = featimp.RandomForestRegressor(50, random_state=0).fit(X, y)
    >>> result = featimp.oob_permutation_importance(forest, X, y, random_state=0)
    >>> low, high = result.confidence_interval()
    >>> bool(0 < low[3] < result["x3"].mean < high[3])
    True
    """

    feature_names: list[str]
    importances: Floats
    method: str
    over: Literal["repeats", "folds", "trees", "exact"]
    uncertainty: Uncertainty | str
    baseline_score: float | None = None
    scoring: str | None = None
    engine: Literal["compiled", "predict"] = "compiled"
    engine_reason: str = ""
    quantity: str = "importance"
    title: str = ""
    zero_is_no_effect: bool = True
    needs_confirming: bool = False
    notes: tuple[str, ...] = ()
    raw: "Importances | None" = None
    provenance: Provenance | None = None

    @property
    def importances_mean(self) -> Floats:
        """Each feature's mean over the repeats, folds or trees."""
        return self._summary.mean.copy()

    @property
    def importances_std(self) -> Floats:
        """Each feature's standard deviation (ddof 0) over the repeats, folds or trees."""
        return self._summary.std.copy()

    @property
    def stderr(self) -> Floats:
        """The sample deviation over the root of the count: NaN for one value, 0 when exact.

        More repeats shrink it to nothing however few rows there are, so it is no measure of how
        sure a result is. `confidence_interval` is.
        """
        return self._summary.stderr.copy()

    def confidence_interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """Arrays of the low and high ends, which account for the sampling of rows.

        Raises `FeatureImportanceError`, with the reason, where there is no interval.
        """
        return t_interval(self._summary.mean, self._known("confidence interval"), level)

    def p_values(self, adjust: Adjustment = "holm") -> Floats:
        """One-sided p-values against an importance of at most 0; 1 for an unused feature.

        `adjust` is "holm" (bounds the chance of any false positive), "fdr_bh" (bounds their
        expected share) or None. Raises `FeatureImportanceError` where there is no interval, and
        for single-feature scores other than R², where a useless feature doesn't get 0.
        """
        if self.raw is not None:
            return self.raw.p_values(adjust)
        if not self.zero_is_no_effect:
            raise FeatureImportanceError(
                f"this result has no p-values: a useless feature's {self.quantity} isn't 0, "
                "so compare confidence_interval() with what chance would score"
            )
        return t_test(self._summary.mean, self._known("p-values"), adjust)

    def feature(self, name: str) -> FeatureImportance:
        """One feature's statistics, by name."""
        position = self._positions.get(str(name))
        if position is None:
            raise KeyError(f"expected one of feature_names, got {name!r}")
        summary = self._summary
        values = (float(array[position]) for array in (summary.mean, summary.std, summary.stderr))
        return FeatureImportance(str(name), *values)

    @overload
    def to_frame(
        self, library: Literal["pandas"] = ..., *, level: float = ...
    ) -> "pandas.DataFrame": ...
    @overload
    def to_frame(self, library: Literal["polars"], *, level: float = ...) -> "polars.DataFrame": ...
    @overload
    def to_frame(self, library: Literal["pyarrow"], *, level: float = ...) -> "pyarrow.Table": ...
    def to_frame(self, library: FrameLibrary = "pandas", *, level: float = 0.95) -> Frame:
        """A pandas, Polars or Arrow table with a row per feature, the most important first.

        The columns are feature, mean, std and stderr, then ci_low, ci_high, p_holm and raw_drop
        where the result has them.
        """
        return ranked_frame(self._view(level), self._columns(level), library)

    def _columns(self, level: float) -> dict[str, Floats]:
        columns = dict(vars(self._summary))
        if isinstance(self.uncertainty, Uncertainty):
            columns["ci_low"], columns["ci_high"] = self.confidence_interval(level)
            if self.zero_is_no_effect:
                columns["p_holm"] = self.p_values()
        if self.raw is not None:
            columns["raw_drop"] = self.raw.importances_mean
        return columns

    def plot(
        self, ax: "Axes | None" = None, *, top: int | None = TOP, level: float = 0.95
    ) -> "Axes":
        """Draw ranked bars with their confidence intervals, and return the Matplotlib axes.

        Only the `top` features are drawn; None draws all. Without `ax`, a figure is made to fit.
        """
        with optional_matplotlib():
            from featimp.results.figures import plot_result

        return plot_result(self._view(level).head(top), ax)

    def keys(self) -> tuple[BunchKey, ...]:
        """The keys of scikit-learn's result, so that `dict(result)` works as it does there."""
        return BUNCH_KEYS

    def items(self) -> list[tuple[BunchKey, Floats]]:
        """The keys of scikit-learn's result, each with its array."""
        return [(key, self[key]) for key in BUNCH_KEYS]

    @overload
    def __getitem__(self, key: BunchKey) -> Floats: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, key: str) -> FeatureImportance: ...
    def __getitem__(self, key: str) -> Any:
        return getattr(self, key) if key in BUNCH_KEYS else self.feature(key)

    def __contains__(self, key: object) -> bool:
        return key in BUNCH_KEYS or str(key) in self._positions

    def __iter__(self) -> Iterator[BunchKey]:
        return iter(BUNCH_KEYS)

    def __repr__(self) -> str:
        return to_text(self._view().head(TOP))

    def _repr_html_(self) -> str:
        return to_html(self._view().head(TOP))

    def _json_fields(self) -> dict[str, Any]:
        return super()._json_fields() | self._columns(0.95)

    def __getstate__(self) -> dict[str, Any]:
        known = self.uncertainty
        plain = asdict(known) if isinstance(known, Uncertainty) else known
        return super().__getstate__() | {"uncertainty": plain}

    def __setstate__(self, state: dict[str, Any]) -> None:
        known = state["uncertainty"]
        rebuilt = Uncertainty(**known) if isinstance(known, dict) else known
        super().__setstate__(state | {"uncertainty": rebuilt})

    @cached_property
    def _summary(self) -> Summary:
        return summarise(self.importances, exact=self.over == "exact")

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.feature_names)}

    def _known(self, wanted: str) -> Uncertainty:
        if isinstance(self.uncertainty, str):
            raise FeatureImportanceError(f"this result has no {wanted}: {self.uncertainty}")
        return self.uncertainty

    def _view(self, level: float = 0.95) -> View:
        panel = panel_of(self, level)
        count = self.importances.shape[1]
        sign = -1 if "rise in" in self.quantity else 1  # an error's score is its negative
        baseline = self.baseline_score
        facts = [] if baseline is None else [f"baseline {sign * baseline:z.4g}"]
        unit = self.over.removesuffix("s") if count == 1 else self.over
        facts.append("exact" if self.over == "exact" else f"{count:,} {unit}")
        facts.append(f"{self.engine} engine")
        notes = [f"{panel.interval_note[0].upper()}{panel.interval_note[1:]}.", *self.notes]
        panels = [panel]
        if self.raw is not None:
            panels.append(replace(panel_of(self.raw, level), label="raw drop", interval=None))
        if self.engine == "predict" and self.engine_reason:
            notes.append(f"The model was called: {self.engine_reason.rstrip('.')}.")
        return View(
            title=self.title or self.method.replace("_", " ").capitalize(),
            subtitle=", ".join(facts),
            names=self.feature_names,
            panels=panels,
            rows=ranking(panel.mean),
            marked=np.zeros(len(self.feature_names), dtype=bool),
            notes=notes,
            cautions=self.notes,
        )


def panel_of(result: Importances, level: float) -> Panel:
    """What displays show of one result. The spread of its values is never an interval."""
    if isinstance(result.uncertainty, str):
        interval, note = None, f"no confidence interval: {result.uncertainty}"
    else:
        interval = result.confidence_interval(level)
        note = f"{interval_name(level)} {result.uncertainty.description}"
    mean, note = result.importances_mean, note.rstrip(".")
    kind = result.zero_is_no_effect, result.needs_confirming
    return Panel(result.quantity, mean, interval, level, note, *kind)


def ranked_frame(view: View, columns: dict[str, Any], library: FrameLibrary) -> Frame:
    ranked = {heading: values[view.rows] for heading, values in columns.items()}
    frame = as_frame({"feature": [view.names[row] for row in view.rows], **ranked}, library)
    if library == "pandas":
        frame.attrs["notes"] = " ".join(view.notes)
    return frame


def as_frame(columns: dict[str, Any], library: FrameLibrary) -> Any:
    if library not in ("pandas", "polars", "pyarrow"):
        raise FeatureImportanceError(
            f"library must be 'pandas', 'polars' or 'pyarrow', got {library!r}"
        )
    return nw.from_dict(columns, backend=library).to_native()
