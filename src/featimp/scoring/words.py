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
_SQUARED = "the squared gap between the predicted and the true value"
_ERRORS = {
    "r2": _SQUARED,
    "neg_mean_squared_error": _SQUARED,
    "neg_mean_absolute_error": "the gap between the predicted and the true value",
    "neg_brier_score": "the squared gap between the predicted chances and what happened",
    "neg_log_loss": "how unlikely the model found what really happened",
    "accuracy": "the share of wrong answers",
    "roc_auc": "the share of pairs that the model puts in the wrong order",
}


def plain_name(scorer: str) -> str:
    """A name that the user chose stays as it is."""
    words = scorer.removeprefix("neg_").replace("_", " ")
    if scorer not in (*get_scorer_names(), "rank_ic", "ndcg"):
        return scorer
    return re.sub(rf"\b({'|'.join(_WORDS)})\b", lambda match: _WORDS[match[0]], words)


def plain_score(scorer: str) -> tuple[int, str]:
    """The sign that makes a score what its plain name says, and that name."""
    name = plain_name(scorer)
    return -1 if scorer.startswith("neg_") and name != scorer else 1, name


def plain_change(scorer: str) -> str:
    """What a drop in the score is."""
    sign, name = plain_score(scorer)
    return f"{'rise' if sign < 0 else 'drop'} in {name}"


def plain_error(scorer: str) -> str:
    """What the distance from the best score is, for a reader who doesn't know the scorer."""
    sign, name = plain_score(scorer)
    return _ERRORS.get(scorer) or (f"the {name}" if sign < 0 else f"the gap to a perfect {name}")
