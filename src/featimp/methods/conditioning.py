"""Strata of rows that are alike in the other features."""

from featimp.arrays import Indices
from featimp.inputs.features import Group
from featimp.inputs.table import Table


class Conditioner:
    def __init__(self, table: Table, within: Indices | None) -> None:
        raise NotImplementedError

    def strata(self, group: Group) -> Indices:
        raise NotImplementedError
