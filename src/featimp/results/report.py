"""A report: several results about one model, and the page that shows them."""

import os
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from featimp.results.effects import Effects
from featimp.results.importances import Frame, FrameLibrary, Importances
from featimp.results.saving import Provenance, Saved
from featimp.results.segments import Segments

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LEAK_SHARE = 0.8


@dataclass(frozen=True, eq=False, repr=False)
class Report(Saved):
    """What `report` returns. A part that doesn't apply to the model is None.

    Attributes
    ----------
    title : str
    importances : Importances
        The ranking, by permutation.
    effects : Effects or None
        Of the strongest features.
    pairs : Importances or None
        Their interactions.
    joint : Importances or None
        Of each of the `groups`, shuffled as one.
    groups : dict from a name to the names of correlated columns
    segments : Segments or None
    error : float or None
        How far the model's score is from the best possible, if that is known.
    error_words : str
        That error in plain words.
    score_sign, score_name : int and str
        How the score is shown: a loss without its minus sign, and by a plain name.
    provenance : Provenance
        The method, model class, scorer, rows, repeats, seed and version that made it.

    Examples
    --------
    >>> import featimp
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(600, 6, random_state=0)
    >>> forest = featimp.RandomForestRegressor(50, random_state=0).fit(X[:400], y[:400])
    >>> featimp.report(forest, X[400:], y[400:]).suspect is None
    True
    """

    title: str
    importances: Importances
    effects: Effects | None
    pairs: Importances | None
    joint: Importances | None
    groups: dict[str, list[str]]
    segments: Segments | None
    error: float | None
    error_words: str
    score_sign: int
    score_name: str
    provenance: Provenance | None = None

    @property
    def scoring(self) -> str | None:
        """The scorer's name."""
        return self.importances.scoring

    @property
    def suspect(self) -> str | None:
        """A feature that has four fifths of all importance, as one that leaks the target would."""
        result, means = self.importances, self.importances.importances_mean.clip(0)
        top = int(means.argmax())
        is_sure = isinstance(result.uncertainty, str) or result.p_values()[top] < 0.05
        is_alone = len(means) > 2 and means[top] > LEAK_SHARE * means.sum()
        return result.feature_names[top] if is_sure and is_alone else None

    def to_html(self) -> str:
        """The page, which has no scripts and loads nothing."""
        from featimp.results.page import render  # Jinja takes a while to import

        return render(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to a file."""
        Path(path).write_text(self.to_html(), encoding="utf-8")

    def to_frame(self, library: FrameLibrary = "pandas") -> Frame:
        """The ranking, as a pandas, Polars or Arrow table."""
        return self.importances.to_frame(library)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the ranking, and return the Matplotlib axes."""
        return self.importances.plot(ax)

    def __repr__(self) -> str:
        return f"{self.importances!r}\nsave(path) writes the whole report as a page."

    def _repr_html_(self) -> str:
        style = "width:100%;height:44em;border:0;background:white"
        return f'<iframe sandbox style="{style}" srcdoc="{escape(self.to_html())}"></iframe>'
