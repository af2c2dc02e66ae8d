"""Time every public call beside its fastest peer, on inputs that nothing was tuned to."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from scipy import sparse

from bench import explanations, races
from bench.harness import HEADER, Row, Skip, clock, contained, need, report, start
from bench.races import Race
from bench.tables import TABLES, read_table
from bench.workloads import Workload, classification, regression

# Beyond this many values the peers race on a sample, and only the winner is timed in full.
MANY_VALUES = 2_000_000
BUDGET = 0.15
RACES = races.RACES | explanations.RACES
PEERS = "sklearnex pyfru ydf boruta shap shapiq woodelf sage"
# A peer that takes longer than this many seconds must be beaten twice over.
SLOW_PEER = 0.01


def weighted(data: Workload) -> Workload:
    return data.but(weights=np.random.default_rng(0).lognormal(size=len(data.y)))


def as_pandas(X: Any) -> Any:
    return need("pandas").DataFrame(X).add_prefix("x")


def as_categories(X: Any) -> Any:
    return as_pandas(X.round()).astype({f"x{i}": "category" for i in range(0, X.shape[1], 2)})


def as_text(X: Any) -> Any:
    frame = as_pandas(X)
    return frame.assign(
        **{
            name: (frame[name] * 2).round().map("level {:.0f}".format)
            for name in frame.columns[::3]
        }
    )


def one_hot(X: Any) -> Any:
    levels = np.eye(10, dtype=np.float32)[X.round().clip(-5, 4).astype(int)]
    return sparse.csr_matrix(levels.reshape(len(X), -1))


def inputs(smoke: bool, folder: Path | None) -> dict[str, Callable[[], Workload]]:
    def sized(make: Any, rows: int, columns: int, trees: int = 10, **options: Any) -> Workload:
        if smoke:
            rows, columns, trees = min(rows, 300), min(columns, 12), 2
        return make(rows, rows // 2, columns, **options).but(trees=trees, repeats=3)

    def table(name: str) -> Workload:
        data = read_table(name, folder).but(trees=10, repeats=3)
        return data.head(300, 100).but(trees=2) if smoke else data

    usual = partial(sized, classification, 6_000, 24)
    return {
        "plain": usual,
        "regression": lambda: sized(regression, 6_000, 24),
        "200-rows": lambda: sized(classification, 200, 10, trees=50),
        "2m-rows": lambda: sized(classification, 2_000_000, 8, trees=2).but(repeats=1),
        "5-features": lambda: sized(regression, 6_000, 5),
        "10k-features": lambda: sized(classification, 400, 10_000, trees=4).but(repeats=1),
        "26-classes": lambda: usual(n_classes=26),
        "ties": lambda: usual().convert(lambda X: (X / 2).round()),
        "zeros": lambda: usual().convert(lambda X: X * (X * 1e3 % 1 < 0.05)),
        "sparse": lambda: usual().convert(one_hot),
        "nan": lambda: usual().convert(lambda X: np.where(X * 1e3 % 1 < 0.3, np.nan, X)),
        "categories": lambda: usual().convert(as_categories),
        "text": lambda: usual().convert(as_text),
        "weights": lambda: weighted(usual()),
        "float64": lambda: usual().convert(lambda X: X.astype(np.float64) * np.pi),
        "fortran": lambda: usual().convert(np.asfortranarray),
        "pandas": lambda: usual().convert(as_pandas),
        "polars": lambda: usual().convert(need("polars").DataFrame),
        "1-tree": lambda: usual().but(trees=1),
        "1-repeat": lambda: usual().but(repeats=1),
        "100-repeats": lambda: sized(classification, 2_000, 8).but(repeats=100),
        **{name: partial(table, name) for name in TABLES},
    }


def fastest(peers: dict[str, Any], data: Workload) -> tuple[str, float]:
    seconds = {}
    for name, prepare in peers.items():
        with suppress(Skip):
            seconds[name] = clock(prepare(data), budget=BUDGET).seconds
    if not seconds:
        raise Skip("no peer is installed that takes this input")
    return min(seconds.items(), key=lambda entry: entry[1])


def run(race: Race, label: str, data: Workload) -> Row:
    peers = race.peers
    if len(peers) > 1 and np.prod(data.X.shape) > MANY_VALUES and len(data.y) > 50_000:
        winner, _ = fastest(peers, data.head(50_000, 25_000))
        peers = {winner: peers[winner]}
    peer, theirs = fastest(peers, data)
    ours = clock(race.ours(data), budget=BUDGET).seconds
    return Row(label, peer, 1e3 * ours, 1e3 * theirs, floor=1 + (theirs > SLOW_PEER), unit="ms")


def main() -> None:
    options = start(__doc__, [*inputs(True, None), *RACES])
    makers = inputs(options.smoke, options.data)
    names = [name for name in options.names if name in makers] or makers
    calls = [name for name in options.names if name in RACES] or RACES

    def rows_for(name: str) -> Iterator[Row]:
        data = makers[name]()
        for call in calls:
            if RACES[call].takes(name):
                with contained(f"{call}, {name}"):
                    yield run(RACES[call], f"{call}, {name}", data)

    rows = report({name: partial(rows_for, name) for name in names})
    if rows:
        middle = median(row.ratio for row in rows)
        misses = sum(row.ratio < row.floor for row in rows)
        print(f"\n{len(rows)} cases have a median ratio of {middle:.1f}x, and {misses} miss.")
        print(f"These are closest to their targets, or furthest below them:\n\n{HEADER}")
        print(*sorted(rows, key=lambda row: row.ratio / row.floor)[: max(25, misses)], sep="\n")
    if absent := [peer for peer in PEERS.split() if not find_spec(peer)]:
        print(f"\nSkipped as peers, since they aren't installed: {', '.join(absent)}.")


if __name__ == "__main__":
    main()
