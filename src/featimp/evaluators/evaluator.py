"""A whole model under a replacement: each leaf in its own way, and then the parts above them."""

from collections.abc import Callable, Mapping
from functools import partial
from operator import itemgetter
from typing import TypeAlias

import numpy as np

from featimp import _core
from featimp.arrays import Array, Indices, Mask
from featimp.evaluators.calls import Calls
from featimp.evaluators.combining import CombiningTrees
from featimp.evaluators.leaf import DENSE_VALUES, LeafEvaluator
from featimp.evaluators.linear import LinearUpdate
from featimp.evaluators.walk import Walk
from featimp.inputs.table import Table
from featimp.models.links import to_the_bit
from featimp.models.parts import (
    Affine,
    Engine,
    Inputs,
    Leaf,
    Link,
    Method,
    Model,
    Part,
    Trees,
    leaves,
    sensitivities,
)
from featimp.replacements.chains import Chains
from featimp.replacements.tiles import Cases, Tile, unchanged
from featimp.runtime.threads import slices

SINGLE_STEP_LIMIT = 2e-6
LINK_MARGIN = 1e-12, 1e-6  # in double and in single precision

# By method: rows by outputs as they are, and rows by groups by lanes by outputs when shuffled.
Responses: TypeAlias = dict[Method, tuple[Array, Array]]
Outputs: TypeAlias = Mapping[Leaf, Array]
Locate: TypeAlias = Callable[[Indices], Cases]  # from flat positions among outputs


class Evaluator:
    """`tolerance` is the error that responses may have. `tables` is as `Inputs.table` takes it."""

    def __init__(
        self,
        model: Model,
        tables: dict[Inputs | None, Table],
        tolerance: float,
        voters: Mask | None = None,
        detailed: bool = False,
    ) -> None:
        self.model, self.tolerance, self.tables = model, tolerance, tables
        self.n_rows, self.n_columns = tables[None].n_rows, tables[None].n_columns
        pairs = [pair for part in model.values() for pair in sensitivities(part)]
        factors = dict(sorted(pairs, key=itemgetter(1)))  # each leaf's largest
        self.leaves: dict[Leaf, LeafEvaluator] = {}
        for leaf in dict.fromkeys(leaves(*model.values())):
            table, allowed = leaf.inputs.table(tables), tolerance / factors[leaf]
            if isinstance(leaf, Trees):
                walk = CombiningTrees if leaf.combinations else Walk
                self.leaves[leaf] = walk(leaf, leaf.build(detailed), table.native, allowed, voters)
            elif isinstance(leaf, Affine):
                self.leaves[leaf] = LinearUpdate(leaf, table.native, allowed)
            else:
                self.leaves[leaf] = Calls(leaf, table)
        every = list(self.leaves.values())
        self.calls: list[LeafEvaluator] = [each for each in every if isinstance(each, Calls)]
        self.engine: Engine = "predict" if self.calls == every else "compiled"
        self.mixed = {c: step for leaf in self.leaves for c, step in leaf.inputs.mixed.items()}
        reasons = [each.reason for each in every]
        reasons += [
            f"the model is called for the columns that feed {s}" for s in self.mixed.values()
        ]
        self.reason = "; ".join(dict.fromkeys(reasons))
        self.n_outputs = max(each.n_outputs for each in every)
        self.n_inputs = max(len(leaf.inputs.sources) for leaf in self.leaves)

    def tiles(self, whole: Tile) -> list[Tile]:
        """Pieces of bounded size. A model that is called may need all the rows in each."""
        shapes = [each.tile_shape(whole) for each in self.calls or self.leaves.values()]
        rows, groups, lanes = zip(*shapes, strict=True)
        return whole.split(max(rows) if self.calls else min(rows), min(groups), min(lanes))

    def respond(self, tile: Tile) -> Responses:
        own, shuffled = zip(*(each.evaluate(tile) for each in self.leaves.values()), strict=True)
        by_leaf = (dict(zip(self.leaves, outputs, strict=True)) for outputs in (own, shuffled))
        return self.combine(tile.rows.start, tile.cases, *by_leaf)

    def follow(self, chains: Chains) -> dict[Method, Array]:
        """Chains by steps by donors by outputs."""
        outputs = {leaf: each.follow(chains) for leaf, each in self.leaves.items()}
        return {method: self._apply(part, outputs) for method, part in self.model.items()}

    def combine(self, first: int, locate: Locate, *outputs: Outputs) -> Responses:
        """From the leaves' outputs for the rows from `first` on, as they are and then shuffled."""
        (own, shuffled), rows = outputs, partial(unchanged, self.n_columns, first)
        return {
            method: (self._settle(method, own, rows), self._settle(method, shuffled, locate))
            for method in self.model
        }

    def recompute(self, part: Part, cases: Cases) -> Array:
        """Cases by outputs, rounded as the model itself would."""
        outputs = {leaf: self.leaves[leaf].recompute(cases) for leaf in set(leaves(part))}
        return self._apply(part, outputs, is_exact=True)

    def _apply(
        self,
        part: Part,
        outputs: Outputs,
        close: list[Indices] | None = None,
        is_exact: bool = False,
    ) -> Array:
        """`close` collects the positions of votes that are too close to call."""
        if isinstance(part, Leaf):
            return outputs[part]
        if not isinstance(part, Link):
            return part.combine(
                self._apply(each, outputs, close, is_exact) for each in part.members
            )
        inner = self._apply(part.inner, outputs, close, is_exact or part.is_rough)
        if close is not None and (part.cut is not None or part.knots is not None):
            close.append(self._close_calls(part, inner))
        return (to_the_bit(part.function) if is_exact or not self.tolerance else part.function)(
            inner
        )

    def _close_calls(self, link: Link, inner: Array) -> Indices:
        margin = sum(self.leaves[leaf].vote_margin for leaf in set(leaves(link)))
        precision = "f4" if inner.dtype == "f4" else "f8"
        scores = np.ascontiguousarray(inner, precision).reshape(-1, inner.shape[-1])
        if link.cut is None:
            assert link.knots is not None
            first = scores[:, 0].astype(np.float64)
            ends = (link.knots.searchsorted(first + side * margin) for side in (-1, 1))
            return np.flatnonzero(margin and np.subtract(*ends))
        # Links and sums round too, where a leaf's own sums are exact.
        margin += (not isinstance(link.inner, Leaf)) * LINK_MARGIN[inner.dtype == "f4"]
        return _core.close_calls(scores, link.cut, margin) if margin else np.empty(0, np.int64)

    def _settle(self, method: Method, outputs: Outputs, locate: Locate) -> Array:
        """The responses, recomputed wherever rounding could have changed a score."""
        part, close = self.model[method], [np.empty(0, np.int64)]
        response = self._apply(part, outputs, close)
        if method == "predict_proba" and response.shape[-1] == 1:
            close.append(self._near_steps(part, outputs, response.ravel()))
        positions = np.concatenate(close)
        positions = np.unique(positions) if len(close) > 2 else positions
        for some in slices(len(positions), max(1, DENSE_VALUES // self.n_inputs)):
            again = self.recompute(part, locate(positions[some]))
            place = np.unravel_index(positions[some], response.shape[:-1])
            response[place] = again[:, -response.shape[-1] :]
        return response

    def _near_steps(self, part: Part, outputs: Outputs, chances: Array) -> Indices:
        """Near 1, a float32 probability moves in steps that are large beside what is left of it.
        These are the cases where the model's rounding could move a mean log loss by a step."""
        drifts = {leaf: self.leaves[leaf].drift for leaf in outputs}
        limit = 1 - 2.0**-23 / (SINGLE_STEP_LIMIT * self.n_rows)
        coarse = np.flatnonzero(chances > limit if any(drifts.values()) else False)
        if not coarse.size:
            return coarse
        raw = {leaf: each.reshape(len(chances), -1)[coarse] for leaf, each in outputs.items()}
        low, high = (
            self._apply(part, {leaf: raw[leaf] + sign * drifts[leaf] for leaf in raw})
            for sign in (-1, 1)
        )
        return coarse[np.flatnonzero(low != high)]
