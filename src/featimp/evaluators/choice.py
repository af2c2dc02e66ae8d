"""Choosing the fastest way that gives the model's own numbers."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from featimp.arrays import Array, Mask
from featimp.errors import FeatureImportanceError
from featimp.evaluators.check import check, own_answers, telling_cases
from featimp.evaluators.evaluator import Evaluator
from featimp.inputs.table import Table
from featimp.models.parts import Called, Inputs, Link, Method, Model, Trees, Unreadable, leaves
from featimp.readers import read
from featimp.readers.encoding import unreadable_on_error, unreadable_state

EngineChoice: TypeAlias = Literal["auto", "predict", "compiled"]


def check_engine(engine: Any) -> None:
    if engine not in get_args(EngineChoice):
        raise FeatureImportanceError(
            f"engine must be one of {get_args(EngineChoice)}, got {engine!r}"
        )


def choose_evaluator(
    model: Any,
    classes: Array | None,
    table: Table,
    methods: Sequence[Method],
    tolerance: float,
    choice: EngineChoice,
    voters: Mask | None = None,
    detailed: bool = False,
) -> Evaluator:
    """With `detailed`, its forests have covers and gains."""
    inputs = Inputs(np.arange(table.n_columns), table.labels)
    tables: dict[Inputs | None, Table] = {None: table}
    whole = partial(Called, inputs, model, classes=classes, reason="")
    try:
        if choice == "predict":
            raise Unreadable("engine='predict' was asked for")
        parts = read(model, inputs)
        wanted = _wanted(model, parts, methods, choice, table.n_columns)
        build = partial(Evaluator, wanted, tables, tolerance, detailed=detailed)
        if type(model).__module__ == "featimp.trees.estimators":
            return build(voters)
        used = set(leaves(*wanted.values()))
        inputs_used = {leaf.inputs for leaf in used if not isinstance(leaf, Called)}
        mixed = {column for leaf in used for column in leaf.inputs.mixed}
        cases = telling_cases(table, [each.table(tables).native for each in inputs_used], mixed)
        checked = _to_check(parts, methods) if classes is not None else methods
        with unreadable_on_error(unreadable_state(model)):
            answers = {method: own_answers(whole(method), table, cases) for method in checked}
            evaluator = build()
            for method, expected in answers.items():
                check(evaluator, parts[method], whole(method), cases, expected)
        return evaluator if voters is None else build(voters)
    except Unreadable as error:
        if choice == "compiled":
            raise FeatureImportanceError(f"the compiled engine can't apply: {error}") from None
        called: Model = {method: whole(method, reason=str(error)) for method in methods}
    return Evaluator(called, {None: table}, tolerance)


def _to_check(parts: Model, methods: Sequence[Method]) -> Sequence[Method]:
    """Votes would hide a small misreading, so the finest output behind them is checked too."""
    vote = parts.get("predict")
    if list(methods) != ["predict"] or not isinstance(vote, Link):
        return methods
    if isinstance(vote.inner, Trees) and vote.inner.are_shares:
        return ["predict_proba"]  # of which a forest's vote is the largest, and as slow to ask for
    finest: tuple[Method, ...] = ("decision_function", "predict_proba")
    behind = [m for m in finest if m in parts and {*leaves(parts[m])} <= {*leaves(vote)}]
    return ["predict", *behind[:1]]


def _wanted(
    model: Any, parts: Model, methods: Sequence[Method], choice: EngineChoice, n_columns: int
) -> Model:
    if missing := [method for method in methods if method not in parts]:
        raise Unreadable(f"{missing[0]} of {type(model).__name__} isn't one that featimp can read")
    wanted = {method: parts[method] for method in methods}
    used = list(leaves(*wanted.values()))
    called = [leaf for leaf in used if isinstance(leaf, Called)]
    saves_nothing = called == used and not any(leaf.inputs.before for leaf in used)
    mixed = {c: step for leaf in used for c, step in leaf.inputs.mixed.items()}
    if mixed and (choice == "compiled" or len(mixed) == n_columns):
        raise Unreadable(
            f"the step {next(iter(mixed.values()))} isn't known to work column by column"
        )
    if called and (choice == "compiled" or saves_nothing):
        raise Unreadable(called[0].reason)
    return wanted
