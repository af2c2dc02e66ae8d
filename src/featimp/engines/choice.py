"""Choosing the fastest engine that gives the model's own numbers."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import joblib
import numpy as np
from numpy.typing import NDArray

from featimp.arrays import Indices
from featimp.engines.compiled import ReadModel
from featimp.engines.engine import Engine, Moves, Tile
from featimp.engines.linear import LinearEngine
from featimp.engines.mixing import NO_GROUP, Mixer
from featimp.engines.predict import PredictEngine
from featimp.engines.walk import WalkEngine
from featimp.errors import FeatureImportanceError
from featimp.inputs.table import Table
from featimp.readers import Linear, Unreadable, peel, read_model
from featimp.readers.reading import Method
from featimp.runtime.threads import meanwhile
from featimp.scoring.caller import Caller
from featimp.scoring.metrics import Metric

EngineChoice: TypeAlias = Literal["auto", "predict", "compiled"]

CHECKED_ROWS = 32


def choose_engine(
    caller: Caller,
    table: Table,
    metrics: Sequence[Metric],
    choice: EngineChoice,
    n_threads: int,
    voters: NDArray[np.uint8] | None = None,
) -> Engine:
    methods = list(dict.fromkeys(metric.method for metric in metrics))
    columns = np.arange(table.n_columns, dtype=np.int64)
    if choice == "predict":
        return PredictEngine(caller, table, columns, methods, "engine='predict' was asked for")
    peeled = None
    try:
        peeled = peel(caller.model, table)
        if peeled is None:
            model, inputs, sources = caller.model, table, columns
        else:
            model, inputs, sources = peeled.model, peeled.transform(table), peeled.sources
        try:
            return _compile(caller, table, model, inputs, sources, metrics, n_threads, voters)
        except Unreadable as error:
            if peeled is None or choice == "compiled":
                raise
            reason = f"{error}; the steps before it ran only once"
            engine = PredictEngine(Caller(model, caller.classes), inputs, sources, methods, reason)
            _check(engine, caller, table, methods[0])
            return engine
    except Unreadable as error:
        if choice == "compiled":
            raise FeatureImportanceError(f"the compiled engine can't apply: {error}") from None
        reason = str(error)
    return PredictEngine(caller, table, columns, methods, reason)


def _compile(
    caller: Caller,
    table: Table,
    model: Any,
    inputs: Table,
    sources: Indices,
    metrics: Sequence[Metric],
    n_threads: int,
    voters: NDArray[np.uint8] | None,
) -> Engine:
    reading = read_model(model, inputs, n_threads)
    methods = list(dict.fromkeys(metric.method for metric in metrics))
    if missing := [method for method in methods if method not in reading.links]:
        raise Unreadable(f"{missing[0]} of {type(model).__name__} isn't one that featimp can read")
    X = reading.encode(inputs)
    if reading.sources is not None:
        sources = sources[reading.sources]
    tolerance = min(metric.tolerance for metric in metrics)
    read = ReadModel(reading, X, sources, methods, caller.classes is not None, tolerance)
    kind = LinearEngine if isinstance(reading.model, Linear) else WalkEngine
    checked = kind(read)
    engine = checked if voters is None else WalkEngine(read, voters)
    if type(caller.model).__module__.startswith("featimp.trees."):
        engine.prepare()
        return engine
    # Votes would hide a small misreading, so the check is on the finest response there is.
    finest: tuple[Method, ...] = ("decision_function", "predict_proba", *methods)
    method = next(m for m in finest if m in reading.links and caller.offers(m))
    checked.methods = [method]
    with meanwhile(engine.prepare, n_threads if kind is WalkEngine else 1):
        _check(checked, caller, table, method)
    checked.methods = methods
    return engine


def _check(engine: Engine, caller: Caller, table: Table, method: Method) -> None:
    """Compare the engine with the model itself on a few rows, as they are and shuffled."""
    rows = slice(0, min(CHECKED_ROWS, table.n_rows))
    donors = np.random.default_rng(0).integers(table.n_rows, size=(1, rows.stop), dtype=np.int32)
    halves = np.arange(table.n_columns, dtype=np.int32) % 2
    swaps = [(group, donors[0]) for group in (NO_GROUP, 0, 1)]
    # Starting the model's own threads would take longer than so few rows do.
    with Mixer(table).mixed(rows, halves, swaps) as X, joblib.parallel_config("sequential"):
        expected = caller.respond(method, X, 3 * rows.stop)
    moves = Moves(halves[engine.sources], 2, donors)
    own, shuffled = engine.respond(moves, Tile(rows, slice(0, 2), slice(0, 1)))[method]
    found = np.concatenate([own, shuffled[:, 0, 0], shuffled[:, 1, 0]])
    if expected.shape[1] == 2 and found.shape[1] == 1:
        expected = expected[:, 1:]
    precision = 1e-5 if np.float32 in (expected.dtype, found.dtype, engine.precision) else 1e-10
    limit = precision * max(np.abs(expected).max(), method != "predict")
    if found.shape != expected.shape or not (np.abs(found - expected) <= limit).all():
        raise Unreadable(
            f"{type(caller.model).__name__} as read differs from its own {method} on some rows"
        )
