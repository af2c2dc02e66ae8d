"""A view as a table of text or of HTML."""

import textwrap
from html import escape

import numpy as np

from featimp.results.view import MARK, ORANGE, Panel, View, interval_name, text_width, visible

_LINE = 88
_CELL = "padding:3px 8px;border:0;background:none;vertical-align:middle;"
_TEXT = _CELL + "text-align:left;overflow-wrap:anywhere;"
_NUMBER = _CELL + "text-align:right;white-space:pre;font-variant-numeric:tabular-nums;"
_RULE = "border-bottom:1px solid #8888;"
_FAINT = "opacity:.7;font-weight:normal;"


def to_text(view: View) -> str:
    columns: list[list[str]] = []
    for panel in view.panels:
        means, intervals = _numbers(view, panel)
        columns.append([visible(panel.label) or "mean", *means])
        if intervals:
            columns.append([interval_name(panel.level), *intervals])
    if view.marked.any():
        columns.append(["", *(MARK * bool(view.marked[row]) for row in view.rows)])
    # Names come last, where no length or script can push the numbers out of line.
    names = ["feature", *(visible(view.names[row]) for row in view.rows)]
    lines = ["  ".join(cells) for cells in zip(*map(_align, columns), names, strict=True)]
    quantity = "" if view.panels[0].label else f": {view.panels[0].quantity}"
    heading = visible(f"{view.title}{quantity} ({view.scope})")
    notes = [textwrap.fill(visible(note), _LINE, subsequent_indent="  ") for note in view.notes]
    return "\n".join([heading, *lines, *notes])


def to_html(view: View) -> str:
    """Styles are inline and take the page's text colour, to suit any notebook and theme."""
    headings = [f'<th style="{_TEXT}{_RULE}">feature</th>']
    columns = [[_name_cell(view, row) for row in view.rows]]
    for panel in view.panels:
        means, intervals = _numbers(view, panel)
        label = f"<div>{_html(panel.label)}</div>" if panel.label else ""
        headings.append(
            f'<th colspan="2" style="{_TEXT}{_RULE}max-width:14em">{label}'
            f'<div style="{_FAINT * bool(label)}">{_html(panel.quantity)}</div></th>'
        )
        columns.append([f'<td style="{_NUMBER}">{mean}</td>' for mean in means])
        columns.append(_bar_cells(view, panel))
        if intervals:
            name = interval_name(panel.level)
            headings.append(f'<th style="{_NUMBER}{_RULE}{_FAINT}">{name}</th>')
            columns.append([f'<td style="{_NUMBER}{_FAINT}">{ends}</td>' for ends in intervals])
    body = "".join(f"<tr>{''.join(cells)}</tr>" for cells in zip(*columns, strict=True))
    notes = "".join(f"<div>{_html(note)}</div>" for note in view.notes)
    return (
        # The classes keep a notebook from typesetting a name such as $x$.
        '<div class="tex2jax_ignore mathjax_ignore" '
        'style="font:13px/1.4 system-ui,sans-serif;overflow-x:auto">'
        f'<div style="padding:4px 8px"><b style="font-size:15px">{_html(view.title)}</b>'
        f'<div style="{_FAINT}">{_html(view.scope)}</div></div>'
        '<table style="border-collapse:collapse;table-layout:auto;width:auto;margin:0;font:inherit;'
        f'color:inherit"><thead><tr>{"".join(headings)}</tr></thead><tbody>{body}</tbody></table>'
        f'<div style="{_FAINT}padding:6px 8px;font-size:12px;max-width:60em;'
        f'overflow-wrap:anywhere">{notes}</div></div>'
    )


def _numbers(view: View, panel: Panel) -> tuple[list[str], list[str]]:
    write = panel.formatter(view.rows)
    means = [write(value) for value in panel.mean[view.rows]]
    if panel.interval is None:
        return means, []
    lows, highs = (_align([write(value) for value in ends[view.rows]]) for ends in panel.interval)
    return means, [f"[{low}, {high}]" for low, high in zip(lows, highs, strict=True)]


def _align(cells: list[str]) -> list[str]:
    width = max(map(text_width, cells))
    return [" " * (width - text_width(cell)) + cell for cell in cells]


def _html(text: str) -> str:
    return escape(visible(text))


def _name_cell(view: View, row: int) -> str:
    name = view.names[row]
    mark = f' <b style="color:{ORANGE}">{MARK}</b>' if view.marked[row] else ""
    width = f"min-width:{min(text_width(name) + 2, 24)}ch;max-width:40ch"
    return f'<td style="{_TEXT}white-space:pre-wrap;{width}"><bdi>{_html(name)}</bdi>{mark}</td>'


def _bar_cells(view: View, panel: Panel) -> list[str]:
    least, most = panel.span(view.rows)

    def box(one_end: float, other_end: float, style: str) -> str:
        if not np.isfinite([one_end, other_end]).all():
            return ""
        left, right = (100 * (end - least) / (most - least or 1) for end in (one_end, other_end))
        place = f"left:{min(left, right):.1f}%;width:{abs(right - left):.1f}%"
        return f'<div style="position:absolute;{place};{style}"></div>'

    width = 180 if len(view.panels) == 1 else 90
    cells = []
    for row in view.rows:
        boxes = box(0, panel.mean[row], f"top:2px;bottom:2px;background:{view.colour(panel, row)}")
        boxes += box(0, 0, "top:-3px;bottom:-3px;border-left:1px solid #888")
        if panel.interval is not None:
            low, high = panel.interval
            boxes += box(low[row], high[row], "top:8px;height:2px;background:currentColor")
        track = f'<div style="position:relative;width:{width}px;height:18px">{boxes}</div>'
        cells.append(f'<td style="{_CELL}">{track}</td>')
    return cells
