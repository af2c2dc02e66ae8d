"""Effects as small drawings for a page, on one scale, each with a sentence."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from featimp.arrays import Floats, Indices
from featimp.results.effects import Effect, Effects
from featimp.results.view import formatter_for, of_output, point_name, ranking

MOST_LEVELS = 8
STEADY_SHARE = 0.15  # of a curve's movement, that may go the other way


@dataclass(frozen=True)
class Sketch:
    """Places are in percent, from the left and from the top."""

    name: str
    unit: str
    sentence: str
    scale: list[tuple[float, str]]
    line: str = ""
    ticks: list[tuple[float, str]] = field(default_factory=list)
    rug: list[tuple[float, float]] = field(default_factory=list)
    gap: str = ""
    levels: list[tuple[str, float, str]] = field(default_factory=list)
    left_out: int = 0


def sketches(effects: Effects) -> list[Sketch]:
    """Of several outputs, each feature's is the one that it moves most."""
    shown = [(each, int(each.sizes.argmax())) for each in map(effects.__getitem__, effects)]
    curves = [np.atleast_2d(each.average)[output] for each, output in shown]
    kept = [_kept(each, curve) for (each, _), curve in zip(shown, curves, strict=True)]
    values = np.concatenate([curve[some] for curve, some in zip(curves, kept, strict=True)])
    low, high = (
        min(values.min(), 0) if effects.unit.startswith("probability") else values.min(),
        values.max(),
    )
    is_chance = effects.unit.startswith("probability")
    write = "{:.0%}".format if is_chance and high - low > 0.05 else formatter_for(values, 3)
    found = []
    for (effect, output), curve, some in zip(shown, curves, kept, strict=True):
        unit = (
            of_output(effects.unit, effects.output_names[output])
            if effects.output_names
            else effects.unit
        )
        found.append(
            _sketch(effect, curve, some, unit.replace("probability", "chance", 1), low, high, write)
        )
    return found


def _is_listed(effect: Effect) -> bool:
    return effect.is_levels or int(np.count_nonzero(~effect.is_gap)) <= 3


def _kept(effect: Effect, curve: Floats) -> Indices:
    if not effect.is_levels:
        return np.arange(len(curve))
    commonest = ranking(effect.shares)[:MOST_LEVELS]
    return commonest[ranking(curve[commonest])]


def _sketch(
    effect: Effect,
    curve: Floats,
    kept: Indices,
    unit: str,
    low: float,
    high: float,
    write: Callable[[float], str],
) -> Sketch:
    shares, names = (
        100 * (curve - low) / (high - low or 1),
        [point_name(point) for point in effect.grid],
    )
    if _is_listed(effect):
        top, bottom = kept[curve[kept].argmax()], kept[curve[kept].argmin()]
        sentence = f"Highest for {names[top]}, lowest for {names[bottom]}."
        levels = [(names[at], shares[at], write(curve[at])) for at in kept]
        return Sketch(
            effect.name, unit, sentence, [], levels=levels, left_out=len(curve) - len(kept)
        )
    n = int(np.count_nonzero(~effect.is_gap))
    places = effect.grid[:n].astype(np.float64)
    places = np.nan_to_num(
        places, posinf=places[np.isfinite(places)].max(), neginf=places[np.isfinite(places)].min()
    )
    places = 100 * (places - places[0]) / (places[-1] - places[0])
    middle = int(np.abs(places - 50).argmin())
    return Sketch(
        effect.name,
        unit,
        _shape(curve[:n], names, write, high - low),
        [(100 - share, write(low + share / 100 * (high - low))) for share in (0, 50, 100)],
        " ".join(f"{x:.1f},{100 - y:.1f}" for x, y in zip(places, shares[:n], strict=True)),
        [(places[at], names[at]) for at in [0, *[middle] * bool(30 < places[middle] < 70), n - 1]],
        list(zip(places, (effect.shares[:n] / (effect.shares[:n].max() or 1)) ** 0.5, strict=True)),
        write(curve[-1]) if n < len(curve) else "",
    )


def _shape(curve: Floats, names: list[str], write: Callable[[float], str], scale: float) -> str:
    if np.ptp(curve) <= 0.02 * scale:
        return "Hardly changes on average."
    fall = (np.maximum.accumulate(curve) - curve).max()
    rise = (curve - np.minimum.accumulate(curve)).max()
    if min(rise, fall) <= STEADY_SHARE * max(rise, fall):
        return (
            f"{'Rises' if rise > fall else 'Falls'} from {write(curve[0])} to {write(curve[-1])}."
        )
    return f"Highest near {names[curve.argmax()]}, lowest near {names[curve.argmin()]}."
