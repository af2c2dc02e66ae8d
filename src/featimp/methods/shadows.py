"""One round of Boruta: a fit on some columns beside shuffled copies, and their importances."""

from collections.abc import Iterator, Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from featimp.arrays import Array, Floats, Indices
from featimp.errors import FeatureImportanceError
from featimp.inputs.features import column_names
from featimp.inputs.order import row_order
from featimp.inputs.table import FrameTable, SparseTable, Table, as_table
from featimp.methods.fitting import unfitted
from featimp.methods.impurity import mean_decrease_impurity
from featimp.models.parts import Inputs, Unreadable
from featimp.readers.column_settings import for_copies
from featimp.readers.identity import kind_of
from featimp.readers.steps import through_steps
from featimp.scoring.scorers import accepts_weights

# The best of fewer shadows than this is too easy to beat by chance.
MIN_SHADOWS = 5
# By default these count splits or average their gains, which a column with few values loses by.
_TOTAL_GAIN = {"lightgbm": "gain", "xgboost": "total_gain"}


class Shadowed:
    """A pipeline's steps are fitted once, and the shadows are made of their output."""

    def __init__(
        self, model: Any, table: Table, y: Array, weights: Floats | None, params: Mapping[str, Any]
    ) -> None:
        self.n_features, self.y, self.params = table.n_columns, y, dict(params)
        self.sources, self.shifts = np.arange(table.n_columns), row_order(table, y).is_alike
        while isinstance(model, Pipeline):
            table, model = self._through_steps(model, table), model[-1]
        if weights is not None:
            if not accepts_weights(model.fit):
                raise FeatureImportanceError(
                    "sample_weight needs an estimator whose fit takes it, "
                    f"got {type(model).__name__}"
                )
            self.params["sample_weight"] = weights
        self.model, self.table = unfitted(model), table
        self.names = column_names(table.n_columns, table.labels, None)
        gain = _TOTAL_GAIN.get(kind_of(model).partition(".")[0])
        if gain and model.get_params().get("booster") != "gblinear":
            self.model.set_params(importance_type=gain)

    def importances(self, playing: Indices, seed: int) -> tuple[Floats, Floats]:
        """Those of the features in play, and those of the shadows."""
        # Rejected features keep their shadows: the noise still in play is the luckiest of all the
        # columns, and would easily beat the best of a few.
        copied = np.append(playing, np.arange(max(self.n_features, MIN_SHADOWS)) % self.n_features)
        ends = np.bincount(self.sources, minlength=self.n_features).cumsum()
        by_source = np.split(self.sources.argsort(kind="stable"), ends[:-1])
        blocks, rng = [by_source[feature] for feature in copied], np.random.default_rng(seed)
        columns = np.concatenate(blocks)

        def shadowed(X: Any) -> Any:
            table = as_table(X)
            orders = (self._order(table.n_rows, rng) for _ in blocks[len(playing) :])
            return _with_shadows(table, blocks, len(playing), orders)

        X, model = shadowed(self.table), unfitted(self.model)
        settings = model.get_params(deep=False)
        model.set_params(**for_copies(settings, self.names, columns))
        if "random_state" in settings:
            model.set_params(random_state=seed)
        params = self.params | for_copies(self.params, self.names, columns)
        if (given := params.get("eval_set")) is not None:
            pairs = given if isinstance(given, list) else [given]
            params["eval_set"] = [(shadowed(other), *rest) for other, *rest in pairs]
        if params.get("X_val") is not None:
            params["X_val"] = shadowed(params["X_val"])
        owners = np.arange(len(blocks)).repeat([len(block) for block in blocks])
        by_column = _importances(model.fit(X, self.y, **params), X)
        found = np.bincount(owners, by_column, len(blocks)).astype(np.float64)
        return found[: len(playing)], found[len(playing) :]

    def _order(self, n_rows: int, rng: np.random.Generator) -> Array:
        if not self.shifts:
            return rng.permutation(n_rows)
        return np.roll(np.arange(n_rows), rng.integers(n_rows // 10, n_rows - n_rows // 10))

    def _through_steps(self, model: Any, table: Table) -> Table:
        prefix = f"{model.steps[-1][0]}__"
        own = {name: value for name, value in self.params.items() if not name.startswith(prefix)}
        self.params = {
            name.removeprefix(prefix): self.params[name] for name in self.params.keys() - own
        }
        if len(model) == 1:
            return table
        steps = clone(model[:-1])
        X = steps.fit_transform(table.take_rows(np.arange(table.n_rows)).native, self.y, **own)
        try:
            traced = through_steps(steps.steps, Inputs(self.sources, table.labels))
            if traced.mixed:
                raise Unreadable(f"the step {next(iter(traced.mixed.values()))} mixes them")
            self.sources = traced.sources
        except Unreadable as error:
            raise FeatureImportanceError(
                f"estimator must keep the columns apart, so that each can have a shadow: {error}"
            ) from None
        return as_table(X)


def _with_shadows(table: Table, blocks: list[Indices], n_real: int, orders: Iterator[Array]) -> Any:
    """Blocks of columns side by side. After the first `n_real`, each has its own order of rows."""
    real, shadows = np.concatenate(blocks[:n_real]), blocks[n_real:]
    if isinstance(table, FrameTable):
        columns = list(nw.maybe_reset_index(table.frame).iter_columns())
        copies = [
            nw.maybe_reset_index(columns[column][order])
            for block, order in zip(shadows, orders, strict=True)
            for column in block
        ]
        columns = [columns[position] for position in real] + copies
        named: list[Any] = [column.alias(f"x{i}").to_frame() for i, column in enumerate(columns)]
        return nw.concat(named, how="horizontal").to_native()
    if isinstance(table, SparseTable):
        by_column = table.native.tocsc()
        parts = [by_column[:, block][next(orders)] for block in shadows]
        return sparse.hstack([by_column[:, real], *parts], format="csr")
    both = np.asfortranarray(table.native)[:, np.concatenate(blocks)]
    copied = iter(both.T[len(real) :])
    for block, order in zip(shadows, orders, strict=True):
        for _, shadow in zip(block, copied, strict=False):
            shadow[:] = shadow[order]
    return both


def _importances(model: Any, X: Any) -> Floats:
    if (importances := getattr(model, "feature_importances_", None)) is not None:
        return np.asarray(importances, dtype=np.float64)
    if kind_of(model).startswith("sklearn.HistGradientBoosting"):
        return mean_decrease_impurity(model).importances_mean
    if not hasattr(model, "coef_"):
        raise FeatureImportanceError(
            "estimator must have feature_importances_ or coef_ once fitted, "
            f"got {type(model).__name__}"
        )
    deviation = StandardScaler(with_mean=False).fit(X).var_ ** 0.5
    return np.asarray(np.linalg.norm(np.atleast_2d(model.coef_), axis=0) * deviation)
