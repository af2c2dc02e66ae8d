"""Backward elimination beside RFECV, with the same folds and as many rounds."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from sklearn import ensemble
from sklearn.feature_selection import RFECV
from sklearn.metrics import brier_score_loss
from sklearn.model_selection import StratifiedKFold

import featimp
from bench import forests
from bench.harness import Row, clock
from bench.workloads import Workload

MOST_ROUNDS, N_SEEDS = 16, 5


def matched(data: Workload) -> tuple[featimp.BackwardSelector, RFECV]:
    cv = StratifiedKFold(3)
    selector = featimp.BackwardSelector(data.estimator(featimp), cv=cv, random_state=0)
    # RFECV drops a fixed number a round, so only some counts of rounds are open to both.
    n_columns = data.X.shape[1]
    steps = {-(-(n_columns - 1) // step) + 1: step for step in range(n_columns, 0, -1)}
    while (n_rounds := len(selector._sizes(n_columns))) not in steps or n_rounds > MOST_ROUNDS:
        selector.step += 0.01
    forest = data.estimator(ensemble)
    return selector, RFECV(forest, step=steps[n_rounds], cv=cv, scoring="neg_brier_score")


def quality(selector: Any, data: Workload) -> str:
    model = data.estimator(featimp).fit(selector.transform(data.X), data.y)
    chances = model.predict_proba(selector.transform(data.X_test))[:, 1]
    return f"{selector.support_.sum()} (Brier {brier_score_loss(data.y_test, chances):.4f})"


def race(name: str, data: Workload) -> Iterator[Row]:
    (selector, peer), coded = matched(data), forests.coded(data)
    n_rounds = len(selector._sizes(data.X.shape[1]))
    ours = clock(partial(selector.fit, data.X, data.y))
    theirs = clock(partial(peer.fit, coded.X, coded.y))
    notes = [f"{n_rounds} sizes beside {len(peer.cv_results_['n_features'])}"]
    notes.append(
        f"RFECV keeps {quality(peer, coded)}; by seed, ours keeps {quality(selector, data)}"
    )
    for seed in range(1, N_SEEDS):  # which of several alike features stay is partly chance
        selector.set_params(random_state=seed, estimator__random_state=seed)
        notes[-1] += f", {quality(selector.fit(data.X, data.y), data)}"
    yield Row(
        f"backward selection, {name}",
        "RFECV",
        ours.seconds,
        theirs.seconds,
        10,
        notes="; ".join(notes),
    )
