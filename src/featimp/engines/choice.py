"""Choosing the fastest engine that gives the model's own numbers."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from featimp.arrays import Array, Indices
from featimp.engines.check import check, extreme_rows, spread_rows
from featimp.engines.compiled import ReadModel
from featimp.engines.engine import Engine
from featimp.engines.linear import LinearEngine
from featimp.engines.mixing import mix_rows, mixed_table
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

            def respond(method: Method, *mix: Any) -> Array:
                return engine.caller.respond(method, mixed_table(inputs, *mix).native, len(mix[1]))

            check(respond, np.float64, sources, spread_rows(table.n_rows), caller, table, methods)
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
    read = ReadModel(reading, X, sources, tuple(methods), caller.classes is not None, tolerance)
    kind = LinearEngine if isinstance(reading.model, Linear) else WalkEngine
    checked = kind(read)
    engine = checked if voters is None else WalkEngine(read, voters)
    if type(caller.model).__module__.startswith("featimp.trees."):
        engine.prepare()
        return engine
    if methods == ["predict"] and caller.classes is not None:
        # Votes would hide a small misreading, so the finest response there is goes too.
        finest: tuple[Method, ...] = ("decision_function", "predict_proba")
        methods += [method for method in finest if method in reading.links][:1]

    def respond(method: Method, *mix: Any) -> Array:
        return checked.links[method](checked.predict_again(mix_rows(checked.X, *mix), mix[1]))

    with meanwhile(engine.prepare, n_threads if kind is WalkEngine else 1):
        rows = np.union1d(spread_rows(table.n_rows), extreme_rows(checked.X))
        check(respond, checked.precision, checked.sources, rows, caller, table, methods)
    return engine
