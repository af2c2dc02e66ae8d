"""Public tables, read from the folder that `--data` names. docs/benchmarks.md lists the files."""

from pathlib import Path
from typing import Any

from bench.harness import Skip
from bench.workloads import Workload

# File, options for pandas.read_csv, target, whether it is a class, columns that give it away.
TABLES: dict[str, tuple[str, dict[str, Any], Any, bool, list[str]]] = {
    "adult": (
        "adult_train.csv.gz",
        {"header": None, "skipinitialspace": True, "na_values": "?"},
        14,
        True,
        [],
    ),
    "bike": ("bike_hour.csv.gz", {}, "cnt", False, ["casual", "registered"]),
    "credit": ("german_credit.csv", {"header": None}, 20, True, []),
    "housing": ("california_housing.csv.gz", {}, "median_house_value", False, []),
    "letter": ("letter.csv.gz", {}, "letter", True, []),
    "titanic": ("titanic3.csv", {}, "survived", True, ["boat", "body"]),
    "wine": ("winequality-white.csv", {"sep": ";"}, "quality", False, []),
}


def read_table(name: str, folder: Path | None) -> Workload:
    """A pandas frame as it comes, text and gaps included, with a quarter of the rows held out."""
    file, options, target, is_classification, leaks = TABLES[name]
    if folder is None or not (folder / file).exists():
        raise Skip(f"needs --data with a folder that holds {file}")
    import pandas as pd

    frame = pd.read_csv(folder / file, **options).dropna(how="all")
    frame = frame.sample(frac=1, random_state=0).reset_index(drop=True)
    X = frame.drop(columns=[target, *leaks]).rename(columns=str)
    y = pd.factorize(frame[target])[0] if is_classification else frame[target].to_numpy(float)
    cut = len(X) * 3 // 4
    return Workload(X[:cut], y[:cut], X[cut:], y[cut:], is_classification)
