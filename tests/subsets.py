"""Shapley values by going through every subset of the players."""

from itertools import product
from math import factorial

import numpy as np

from featimp.inputs.table import as_table


def enumerated(worth, n_players):
    """`worth(present)` is an array with rows first; the players become its second axis."""
    worths = {present: worth(present) for present in product((False, True), repeat=n_players)}
    values = [0.0] * n_players
    for present, without in worths.items():
        size = sum(present)
        for player in (player for player in range(n_players) if not present[player]):
            weight = factorial(size) * factorial(n_players - size - 1) / factorial(n_players)
            joined = (*present[:player], True, *present[player + 1 :])
            values[player] = values[player] + weight * (worths[joined] - without)
    return np.stack(values, axis=1)


def mean_over(output, X, background, groups):
    """The worth of some groups of columns: the mean output with the others from the background."""
    n_rows, n_donors = X.shape[0], background.shape[0]
    table = as_table(X)
    donors = as_table(background).take_rows(np.tile(np.arange(n_donors), n_rows))
    rows = np.arange(n_rows).repeat(n_donors)

    def worth(present):
        own = {
            c: rows for group, is_in in zip(groups, present, strict=True) if is_in for c in group
        }
        found = np.asarray(output(donors.borrow(table, own).native), float)
        return found.reshape(n_rows, n_donors, *found.shape[1:]).mean(axis=1)

    return worth


def by_cover(forest, X, player_of):
    """The worth of some players in scikit-learn's trees, where the others' splits go both ways."""

    def below(tree, node, present):
        left, right = tree.children_left[node], tree.children_right[node]
        if left < 0:
            return np.full(len(X), tree.value[node, 0, 0])
        share = tree.weighted_n_node_samples[left] / tree.weighted_n_node_samples[node]
        if present[player_of[tree.feature[node]]]:
            share = X[:, tree.feature[node]].astype(np.float32) <= tree.threshold[node]
        return share * below(tree, left, present) + (1 - share) * below(tree, right, present)

    return lambda present: np.mean([below(t.tree_, 0, present) for t in forest.estimators_], 0)
