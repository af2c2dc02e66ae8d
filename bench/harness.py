"""What the side-by-side commands share: the clock, the options and the printed table."""

import argparse
import os
import platform
import re
import statistics
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module, metadata
from pathlib import Path
from time import perf_counter, process_time, sleep
from typing import Any

from threadpoolctl import threadpool_limits

from bench.workloads import THREADS
from featimp.runtime.threads import default_threads

PACKAGES = (
    "pyfeatimp numpy scikit-learn scikit-learn-intelex pyfru ydf lightgbm xgboost xgboost-cpu "
    "catboost boruta shap shapiq woodelf-explainer sage-importance"
)
# After a call, BLAS and OpenMP threads spin for a while on the cores that the next one needs.
SETTLING, SETTLING_STEP = 0.15, 0.01
# Calls that are over sooner than this, all together, are still warming the caches.
WARMING = 0.01
HEADER = (
    "| case | beside | measured | other | ratio | target | notes |\n"
    "| --- | --- | ---: | ---: | ---: | --- | --- |"
)


class Skip(Exception):
    """A case can't run here, for the reason given."""


@dataclass(frozen=True)
class Timed:
    seconds: float
    result: Any


@dataclass(frozen=True)
class Row:
    """With a floor, the ratio is other / measured; with a ceiling, measured / other."""

    case: str
    beside: str
    measured: float
    other: float
    floor: float | None = None
    ceiling: float | None = None
    notes: str = ""
    unit: str = "s"

    @property
    def ratio(self) -> float:
        return self.measured / self.other if self.ceiling else self.other / self.measured

    def __str__(self) -> str:
        target = ""
        if self.floor:
            target = f"≥ {self.floor:g}x" + ("" if self.ratio >= self.floor else " **missed**")
        if self.ceiling:
            target = f"≤ {self.ceiling:g}x" + ("" if self.ratio <= self.ceiling else " **missed**")
        amounts = [f"{_figure(amount)} {self.unit}" for amount in (self.measured, self.other)]
        cells = self.case, self.beside, *amounts, f"{_figure(self.ratio)}x", target, self.notes
        return f"| {' | '.join(cells)} |"


def clock(call: Callable[[], Any], at_least: int = 1, budget: float = 1.0) -> Timed:
    """The median of nine calls, or more if they are very short, stopping once `at_least` have used
    up `budget` seconds."""
    _settle()
    times: list[float] = []
    spent = 0.0
    while len(times) < at_least or (spent < budget and (len(times) < 9 or spent < WARMING)):
        result = None  # the previous one is freed off the clock
        started = perf_counter()
        result = call()
        times.append(perf_counter() - started)
        spent += times[-1]
    return Timed(statistics.median(times), result)


def _settle() -> None:
    """Wait until no thread of this process is spinning."""
    for _ in range(round(SETTLING / SETTLING_STEP)):
        before = process_time()
        sleep(SETTLING_STEP)
        if process_time() - before < SETTLING_STEP / 10:
            return


def need(module: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise Skip(f"{error.name} isn't installed") from None


def start(description: str | None, choices: Iterable[str]) -> argparse.Namespace:
    """Read the command line, keep to two cores, and print the setting and the table's head."""
    choices = list(choices)
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", help=f"what to run, out of: {', '.join(choices)}")
    parser.add_argument("--data", type=Path, metavar="DIR", help="a folder of the public tables")
    parser.add_argument("--smoke", action="store_true", help="tiny sizes, to check the script")
    options = parser.parse_args()
    if unknown := set(options.names) - set(choices):
        parser.error(f"unknown names {sorted(unknown)}; choose from {', '.join(choices)}")
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])
    warnings.simplefilter("ignore")
    print(_setting(), "Smoke run: the figures mean nothing." * options.smoke)
    print(f"\n{HEADER}", flush=True)
    return options


def report(cases: Mapping[str, Callable[[], Iterator[Row]]]) -> list[Row]:
    """Run each case, and print its rows as they come."""
    rows = []
    for name, case in cases.items():
        with threadpool_limits(THREADS), default_threads(THREADS), contained(name):
            for row in case():
                print(row, flush=True)
                rows.append(row)
    return rows


@contextmanager
def contained(name: str) -> Iterator[None]:
    """Give a case that is skipped or fails a row that says so, and let the long run go on."""
    try:
        yield
    except Skip as reason:
        print(f"| {name} | | | | | | skipped: {reason} |", flush=True)
    except Exception as error:
        traceback.print_exc()
        print(f"| {name} | | | | | | **failed**: {type(error).__name__} |", flush=True)


def _setting() -> str:
    processor = platform.processor()
    with suppress(OSError, IndexError):
        processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    versions = [f"Python {platform.python_version()}"]
    for package in PACKAGES.split():
        with suppress(metadata.PackageNotFoundError):
            versions.append(f"{package} {metadata.version(package)}")
    system = f"{platform.system()} {platform.machine()}"
    return f"{processor}, {system}, {THREADS} threads a side. {', '.join(versions)}."


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
