"""`n_repeats="exact"`: drops in score when every row takes every row's value once."""

from collections.abc import Sequence

import numpy as np

from featimp import _core
from featimp.arrays import Array, Floats
from featimp.evaluators.steps import StepEvaluator, Steps
from featimp.inputs.features import Group
from featimp.models.parts import Method
from featimp.reducers.credits import Credits, drops_of
from featimp.reducers.reducer import Drops, Job
from featimp.replacements.tiles import disjoint_runs, group_numbers
from featimp.runtime.threads import run_tasks, thread_count
from featimp.scoring.metrics import RowMetric


def reduce_exactly(job: Job, groups: Sequence[Group]) -> list[list[Drops]]:
    group_bytes = job.evaluator.n_rows * (32 + 16 * len(job.metrics))
    return [_one_pass(job, run) for run in disjoint_runs(groups, job.budget // group_bytes)]


def _one_pass(job: Job, groups: list[Group]) -> list[Drops]:
    n_rows, metrics = job.evaluator.n_rows, [m for m in job.metrics if isinstance(m, RowMetric)]
    evaluator = StepEvaluator(job.evaluator, group_numbers(job.evaluator.n_columns, groups))
    levels = evaluator.levels
    received = {metric: np.zeros((n_rows, len(groups))) for metric in metrics}
    donated = {metric: np.zeros(len(levels.rows)) for metric in metrics}
    own_parts: dict[Method, list[Array]] = {metric.method: [] for metric in metrics}

    def work(rows: slice) -> tuple[Steps, list[Floats]]:
        steps, losses = evaluator.respond(rows), []
        for metric in metrics:
            own, shuffled = steps.responses[metric.method]
            losses.append(metric.excess(rows, shuffled, steps.bounds, own))
        return steps, losses

    def consume(done: tuple[Steps, list[Floats]]) -> None:
        steps, losses = done
        for metric, loss in zip(metrics, losses, strict=True):
            totals = received[metric][steps.rows], donated[metric]
            _core.tally_steps(loss, steps.bounds, steps.spans, levels.share_below, *totals)
        for method, (own, _) in steps.responses.items():
            own_parts[method].append(own)
        job.advance(len(groups) * (len(steps.bounds) - 1) / n_rows)

    run_tasks(work, evaluator.tiles(n_rows), consume, thread_count(None))

    results = []
    for metric in metrics:
        credits, evenly = received.pop(metric), np.full(n_rows, 1 / n_rows)
        values = _core.column_moments(credits)[0][:, None]
        for group, of_row in enumerate(levels.of_row):
            jumps = donated[metric][levels.starts[group] : levels.starts[group + 1]]
            credits[:, group] += jumps.cumsum()[of_row] / n_rows
        own = np.concatenate(own_parts[metric.method])
        results.append(drops_of(job, metric, own, values, Credits(credits, evenly)))
    return results
