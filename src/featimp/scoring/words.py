"""Scorers' names in plain words, for every table and figure."""

import re

from sklearn.metrics import get_scorer_names

_WORDS = {
    "r2": "R²",
    "roc auc": "AUC",
    "brier score": "Brier error",
    "f1": "F1",
    "d2": "D²",
    "ndcg": "NDCG",
    "rank ic": "rank IC",
    "poisson": "Poisson",
    "matthews corrcoef": "Matthews correlation",
    "ovr": "(each class against the rest)",
    "ovo": "(classes in pairs)",
    "max error": "largest error",
}


def plain_name(scorer: str) -> str:
    """A name that the user chose stays as it is."""
    words = scorer.removeprefix("neg_").replace("_", " ")
    if scorer not in (*get_scorer_names(), "rank_ic", "ndcg"):
        return scorer
    return re.sub(rf"\b({'|'.join(_WORDS)})\b", lambda match: _WORDS[match[0]], words)


def plain_change(scorer: str) -> str:
    """What a drop in the score is."""
    is_loss = scorer.startswith("neg_") and plain_name(scorer) != scorer
    return f"{'rise' if is_loss else 'drop'} in {plain_name(scorer)}"
