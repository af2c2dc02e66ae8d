"""Which rows depend on each other: the `clusters=` argument, or what the rows' order shows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from featimp.arrays import Array, Indices
from featimp.errors import FeatureImportanceError
from featimp.inputs.order import RowOrder, row_order
from featimp.inputs.table import Table, as_table
from featimp.inputs.vectors import as_codes


@dataclass(frozen=True)
class Grouping:
    """Rows with one label depend on each other. With a `span`, so do those with labels that are
    near each other, though hardly once they are that far apart."""

    labels: Indices
    span: float = 0.0

    @staticmethod
    def serial(labels: Indices) -> "Grouping":
        return Grouping(labels, 2 * float(labels.max() + 1) ** 0.5)


@dataclass(frozen=True)
class Dependence:
    """No groupings means independent rows. `description` completes "95% interval ..."."""

    description: str
    groupings: tuple[Grouping, ...] = ()

    @property
    def is_serial(self) -> bool:
        return any(grouping.span for grouping in self.groupings)

    def take(self, rows: Indices) -> "Dependence":
        groupings = tuple(replace(each, labels=each.labels[rows]) for each in self.groupings)
        return replace(self, groupings=groupings)


def dependence_of(clusters: Any, table: Table, y: Array | None) -> Dependence:
    if clusters is False:
        return Dependence("over the sampling of rows, declared independent")
    if clusters is None:
        return from_order(row_order(table, y), table.n_rows)
    columns = [clusters]
    if len(getattr(clusters, "shape", None) or np.shape(clusters)) == 2:
        both = as_table(clusters)
        columns = [both.column(position) for position in range(both.n_columns)]
    if len(columns) > 2:
        raise FeatureImportanceError(f"clusters may have two columns at most, got {len(columns)}")
    groupings = tuple(_grouping(as_codes(each, table.n_rows, "clusters"), y) for each in columns)
    description = "over the sampling of clusters" + ", both ways" * (len(groupings) - 1)
    is_serial = any(grouping.span for grouping in groupings)
    return Dependence(description + ", allowing for serial dependence" * is_serial, groupings)


def of_units(labels: Indices, units: str, is_serial: bool) -> Dependence:
    description = f"over the sampling of {units}" + ", allowing for serial dependence" * is_serial
    return Dependence(description, (Grouping.serial(labels) if is_serial else Grouping(labels),))


def from_order(order: RowOrder, n_rows: int) -> Dependence:
    if not order.is_alike:
        return Dependence("over the sampling of rows, which look independent")
    turn, place = np.divmod(np.arange(n_rows), order.period)
    groupings = (Grouping.serial(turn), Grouping(place))[: 1 + order.is_panel]
    return Dependence("allowing for serial dependence, as neighbouring rows are alike", groupings)


def _grouping(labels: Any, y: Array | None) -> Grouping:
    """Labels may be dates, whose outcomes overlap."""
    if y is None or y.dtype.kind not in "biuf" or labels.max() < 10:
        return Grouping(labels)
    means = np.bincount(labels, y.reshape(len(y), -1)[:, 0]) / np.bincount(labels)
    signs = np.sign(means - np.median(means))
    is_serial = signs[1:] @ signs[:-1] > 3 * len(signs) ** 0.5
    return Grouping.serial(labels) if is_serial else Grouping(labels)
