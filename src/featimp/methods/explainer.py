"""A model that is read once, to give the Shapley values of any rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from featimp.arrays import Floats, Indices, Seed
from featimp.errors import FeatureImportanceError
from featimp.evaluators.choice import EngineChoice, check_engine
from featimp.evaluators.leaf import DENSE_VALUES
from featimp.evaluators.predictor import Predictor
from featimp.inputs.cells import Cells
from featimp.inputs.features import FeatureChoice, Features
from featimp.inputs.table import Table
from featimp.methods import outputs
from featimp.methods.problem import draw_seeds
from featimp.methods.provenance import provenance_of
from featimp.models.calling import call
from featimp.models.parts import Trees, Unreadable
from featimp.results.attributions import Attributions
from featimp.results.saving import FORMAT, upgraded
from featimp.runtime.jobs import share_out
from featimp.runtime.progress import progress_bar
from featimp.runtime.threads import default_threads, slices, thread_count
from featimp.shapley.exact import ExactValues
from featimp.shapley.sampled import SampledValues

BLOCK_ROWS, SAMPLED_BLOCK_ROWS = 1 << 14, 1 << 7
BACKGROUND_ROWS = 50  # of X, for a model whose values are sampled
MAX_VALUES = 1 << 32


@dataclass(frozen=True)
class _Prepared:
    """`whole` is X where it may serve as the background. A copy prepares again when it is used."""

    predictor: Predictor
    features: Features
    player_of: Indices
    background: Table | None
    whole: Table | None
    seed: int

    def __getstate__(self) -> dict[str, Any]:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        return state | {"predictor": replace(self.predictor)}

    @cached_property
    def is_exact(self) -> bool:
        raw = self.predictor.raw
        combines = raw and any(isinstance(p, Trees) and p.combinations for p in raw.matrices)
        return raw is not None and not (combines and self.background)

    @cached_property
    def values(self) -> ExactValues | SampledValues:
        if self.is_exact:
            return ExactValues(self.predictor, self.player_of, self.background, self._from_x)
        background = self.background or self._from_x(BACKGROUND_ROWS)
        return SampledValues(
            replace(self.predictor, detailed=False), self.player_of, background, self.seed
        )

    @cached_property
    def words(self) -> dict[str, Any]:
        """The fields of a result that don't depend on its rows."""
        values, unit = self.values, outputs.unit_of(self.predictor, self.is_exact)
        evaluator = (
            values.evaluator if isinstance(values, SampledValues) else self.predictor.evaluator
        )
        if self.background:
            against = f"{self.background.n_rows:,} background rows"
        elif not self.is_exact:
            against = f"{min(BACKGROUND_ROWS, self._from_x().n_rows)} rows drawn from X"
        else:
            kinds = {isinstance(leaf, Trees) for leaf in evaluator.leaves}
            sources = ["the trees' training rows"] * (True in kinds) + ["X"] * (False in kinds)
            against = " and ".join(sources)
        n_outputs = 2 if self.is_one_of_two else len(values.base)
        return {
            "unit": unit,
            "background": against,
            "output_names": outputs.output_names(self.predictor.model, n_outputs),
            "engine": evaluator.engine,
            "engine_reason": evaluator.reason,
        }

    @cached_property
    def is_one_of_two(self) -> bool:
        """Whether the values are for the second class's probability, and so imply the first's."""
        unit = outputs.unit_of(self.predictor, self.is_exact)
        return unit == "probability" and len(self.values.base) == 1

    @cached_property
    def layout(self) -> tuple[list[str], list[int], Floats, Floats]:
        """A result's names, its columns of X or -1, its base values, and the outputs' signs."""
        features, base, signs = self.features, self.values.base, np.ones(1)
        n_others = int(self.player_of.max() >= len(features.names))
        columns = [group[0] if len(group) == 1 else -1 for group in features.groups]
        if self.is_one_of_two:
            base, signs = np.append(1 - base, base), np.array([-1.0, 1.0])
        return features.names + ["other columns"] * n_others, columns + [-1] * n_others, base, signs

    def explain(self, block: "_Block") -> tuple[Floats, Floats | None]:
        table = block.table
        try:
            return self.values(table)
        except Unreadable as error:  # the model's own refusal says more
            call(self.predictor.model, self.predictor.method, None, table.native, table.n_rows)
            raise FeatureImportanceError(f"{error}: pass engine='predict'") from None

    def _from_x(self, n_rows: int | None = None) -> Table:
        if self.whole is None or self.whole.n_rows < 2:
            raise FeatureImportanceError(
                "background must be given here: only trees remember their training rows, and "
                "the rows to explain can't stand in. Pass some typical rows"
            )
        if n_rows is None or n_rows >= self.whole.n_rows:
            return self.whole
        rows = np.random.default_rng(self.seed).choice(self.whole.n_rows, n_rows, replace=False)
        return self.whole.take_rows(np.sort(rows))


@dataclass(frozen=True)
class _Block:
    """Some rows, which are copied only when they are used or sent to a worker."""

    whole: Table
    rows: slice

    @property
    def table(self) -> Table:
        rows = np.arange(self.rows.start, self.rows.stop)
        return self.whole if len(rows) == self.whole.n_rows else self.whole.take_rows(rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Block, (self.table, slice(0, self.rows.stop - self.rows.start))


class Explainer:
    """Reads a model once, at its first call, and then gives `shap_values` of any rows.

    Parameters
    ----------
    model : fitted model, bare booster, or function of a table
    background : table, optional
        Typical rows, from which an absent feature takes its values. Only trees can do without.
    features : list or dict, optional
        Names or positions to report on, or groups of them by name, which count as one.
    feature_names : list of str, optional
        For arrays; frames bring their own.
    random_state : int, RandomState or Generator, optional
        Seeds the orders, where values are sampled.
    n_jobs : int, optional
        None runs compiled kernels on every core and calls the model serially. An integer sets
        both.
    engine : {"auto", "predict", "compiled"}
        "predict" only ever calls the model; "compiled" raises where it can't apply.
    progress : bool, optional
        None shows a bar on a terminal or in a notebook after two seconds.

    Examples
    --------
    >>> import featimp
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(300, 6, random_state=0)
    >>> explainer = featimp.Explainer(featimp.RandomForestRegressor(50).fit(X, y))
    >>> explainer(X[:1]).values.shape
    (1, 6)
    """

    def __init__(
        self,
        model: Any,
        background: Any = None,
        *,
        features: FeatureChoice = None,
        feature_names: Iterable[Any] | None = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
        engine: EngineChoice = "auto",
        progress: bool | None = None,
    ) -> None:
        check_engine(engine)
        self.model, self.background, self.features = model, background, features
        self.feature_names, self.random_state = feature_names, random_state
        self.n_jobs, self.engine, self.progress = n_jobs, engine, progress
        self._model, self._seed = outputs.as_model(model), draw_seeds(random_state, 1)[0]
        self._last: tuple[Any, _Prepared] | None = None

    def __call__(self, X: Any) -> Attributions:
        """The values of these rows."""
        return self._attributions(X, may_be_background=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_model": None, "_last": None, "format": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(upgraded(state), _model=outputs.as_model(state["model"]))

    def _prepare(self, X: Any, may_be_background: bool) -> tuple[_Prepared, Table]:
        table, features = outputs.named_table(self._model, X, self.feature_names, self.features)
        key = type(table), table.labels, features
        if self._last is None or self._last[0] != key:
            rows = np.linspace(0, table.n_rows - 1, self._block_rows(table)).astype(np.int64)
            sample = table if table.n_rows <= len(rows) else table.take_rows(rows)
            method, by_cover = outputs.output_method(self._model, True), self.background is None
            prepared = _Prepared(
                Predictor(self._model, sample, method, self.engine, 0.0, by_cover),
                features,
                outputs.players_of(features, table.n_columns),
                None if by_cover else outputs.as_background(self.background, table),
                table if may_be_background else None,
                self._seed,
            )
            with default_threads(thread_count(self.n_jobs)):
                prepared.words  # noqa: B018
            self._last = key, prepared
        return self._last[1], table

    def _block_rows(self, table: Table) -> int:
        return max(64, min(BLOCK_ROWS, DENSE_VALUES // table.n_columns))

    def _run(self, prepared: _Prepared, table: Table, consume: Callable[..., None]) -> None:
        """Give `consume` each block's rows, values and errors."""
        values = prepared.values
        calls_model = isinstance(values, SampledValues) and bool(values.evaluator.calls)
        step = self._block_rows(table) if prepared.is_exact else SAMPLED_BLOCK_ROWS
        blocks = [_Block(table, rows) for rows in slices(table.n_rows, step)]
        places = (block.rows for block in blocks)
        if table.n_rows == 1 and not self.progress:  # as when serving, where setting up would show
            with default_threads(thread_count(self.n_jobs)):
                return consume(blocks[0].rows, *prepared.explain(blocks[0]))
        with progress_bar(1, "Explaining", self.progress) as advance:
            how = self.n_jobs, calls_model, advance, True
            share_out(
                _Prepared.explain,
                prepared,
                blocks,
                lambda found: consume(next(places), *found),
                *how,
            )

    def _attributions(self, X: Any, may_be_background: bool) -> Attributions:
        prepared, table = self._prepare(X, may_be_background)
        (names, columns, base, signs), n_named = prepared.layout, len(prepared.features.names)
        shape = table.n_rows, len(names), len(base)
        if prod(shape) > MAX_VALUES:
            raise FeatureImportanceError(
                f"the values may be {MAX_VALUES:,} numbers at most, got {shape}: "
                "explain fewer rows at a time"
            )
        values, errors = np.empty(shape), None if prepared.is_exact else np.empty(shape)

        def keep(rows: slice, found: Floats, error: Floats | None) -> None:
            np.multiply(found[:, :n_named], signs, out=values[rows, :n_named])
            if len(names) > n_named:
                values[rows, -1] = found[:, n_named:].sum(axis=1) * signs
            if errors is not None and error is not None:
                errors[rows] = np.nan
                errors[rows, :n_named] = error[:, :n_named]

        self._run(prepared, table, keep)
        last = 0 if len(base) == 1 else slice(None)
        return Attributions(
            values[:, :, last],
            base[None].repeat(table.n_rows, 0)[:, last],
            names.copy(),
            None if errors is None else errors[:, :, last],
            *Cells.of(table, columns),
            **prepared.words,
            provenance=provenance_of(
                "shap_values", self.model, table.native, None, self.random_state
            ),
        )
