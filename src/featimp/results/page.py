"""A report's numbers as the words, bars and curves that its template lays out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np

from featimp.arrays import Floats
from featimp.results.importances import Importances, panel_of
from featimp.results.sketches import sketches
from featimp.results.view import ranking, short_number, visible

if TYPE_CHECKING:
    from featimp.results.report import Report

SHOWN_FEATURES, SHOWN_PAIRS, SHOWN_GROUPS, SEGMENT_FEATURES, SHOWN_SEGMENTS = 15, 5, 8, 5, 24
LEAST_PAIR = 0.01  # beside the strongest


@dataclass(frozen=True)
class Bar:
    """Widths and places are in percent of the track."""

    name: str
    value: str
    interval: str
    is_sure: bool
    width: float
    ends: tuple[float, float] | None


def render(report: "Report") -> str:
    write, result = _writer(report), report.importances
    bars = _bars(result, write)
    shown = bars[:SHOWN_FEATURES]
    joint = _bars(report.joint, write)[:SHOWN_GROUPS] if report.joint else []
    return _template().render(
        report=report,
        made=report.provenance,
        is_relative=bool(report.error),
        score=short_number(report.score_sign * (result.baseline_score or 0.0)),
        bars=shown,
        n_sure=sum(bar.is_sure for bar in bars),
        n_features=len(bars),
        has_intervals=not isinstance(result.uncertainty, str),
        interval_note=panel_of(result, 0.95).interval_note,
        sketches=sketches(report.effects) if report.effects else [],
        pairs=_pairs(report),
        groups=[(bar, report.groups[bar.name]) for bar in joint],
        segments=_segments(report, write),
    )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("featimp.results", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["visible"] = lambda text: visible(str(text))
    return environment.get_template("page.html")


def _writer(report: "Report") -> Callable[[float], str]:
    """A drop in score as a share of the model's error, or as it is where that is 0 or unknown."""

    def write(drop: float) -> str:
        if np.isnan(drop) or not report.error:
            return "n/a" if np.isnan(drop) else short_number(drop)
        percent = 100 * drop / report.error
        return f"{percent:z.1f}%" if abs(percent) < 9.95 else f"{percent:,.0f}%"

    return write


def _bars(result: Importances, write: Callable[[float], str]) -> list[Bar]:
    panel, order = panel_of(result, 0.95), ranking(result.importances_mean)
    most, bars = panel.span(order)[1] or 1, []
    for at in order.tolist():
        mean, interval, ends, is_sure = float(panel.mean[at]), "", None, panel.mean[at] > 0
        if panel.interval is not None and np.isfinite(low := panel.interval[0][at]):
            high = panel.interval[1][at]
            interval, is_sure = f"{write(low)} to {write(high)}", low > 0
            ends = 100 * max(low, 0) / most, 100 * max(high, 0) / most
        width = 100 * float(np.nan_to_num(mean).clip(0)) / most
        bars.append(
            Bar(result.feature_names[at], write(mean), interval, bool(is_sure), width, ends)
        )
    return bars


def _pairs(report: "Report") -> list[dict[str, Any]]:
    if report.pairs is None:
        return []
    means, names = report.pairs.importances_mean, report.importances.feature_names
    shown = [at for at in ranking(means)[:SHOWN_PAIRS] if means[at] > LEAST_PAIR * means.max()]
    found = []
    for at in shown:
        both = report.pairs.feature_names[at]
        first = next(n for n in names if both.startswith(f"{n} x ") and both[len(n) + 3 :] in names)
        share = 100 * means[at] / means.sum()
        found.append(
            {
                "names": (first, both[len(first) + 3 :]),
                "share": share,
                "width": 100 * means[at] / means.max(),
            }
        )
    return found


def _segments(report: "Report", write: Callable[[float], str]) -> dict[str, Any] | None:
    if (parts := report.segments) is None:
        return None
    shown, differs = (
        ranking(parts.whole.importances_mean)[:SEGMENT_FEATURES],
        parts.p_values() < 0.05,
    )
    labels = parts.labels[-SHOWN_SEGMENTS:] if parts.are_periods else parts._largest(SHOWN_SEGMENTS)
    means: Floats = np.array([parts[label].importances_mean[shown] for label in labels])
    shades = np.nan_to_num(means / (np.nan_to_num(means).max() or 1)).clip(0, 1)
    sizes = dict(zip(parts.labels, parts.sizes.tolist(), strict=True))
    rows = [
        (label, sizes[label], list(zip(map(write, values), own, strict=True)))
        for label, values, own in zip(labels, means, shades, strict=True)
    ]
    return {
        "features": [(parts.feature_names[at], differs[at]) for at in shown],
        "rows": rows,
        "differing": [
            parts.feature_names[at] for at in ranking(parts.whole.importances_mean) if differs[at]
        ],
        "is_tested": not np.isnan(parts.differences).all(),
        "left_out": len(parts) - len(labels),
    }
