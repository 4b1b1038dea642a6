"""Line charts as inline SVG. A plotting library takes longer to import than these take to draw."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup, escape

from mtflab.core.arrays import Array
from mtflab.core.margins import MARGIN_SDS

_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 10, 10, 40
_MOST_DECIMALS = 6


@dataclass(frozen=True)
class Axis:
    """`start` may exceed `stop`, for an axis that runs backwards."""

    label: str
    start: float
    stop: float
    named_ticks: Sequence[tuple[float, str]] = ()

    def share(self, values: Array | float) -> Array:
        return (np.asarray(values, float) - self.start) / (self.stop - self.start)

    def ticks(self, most: float) -> Sequence[tuple[float, str]]:
        if self.named_ticks:
            return self.named_ticks
        low, high = sorted((self.start, self.stop))
        step = round_step((high - low) / most)
        multiples = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
        decimals = next(
            (n for n in range(_MOST_DECIMALS) if round(step, n) == round(step, 9)), _MOST_DECIMALS
        )
        return [(n * step, f"{n * step:.{decimals}f}".replace("-", "−")) for n in multiples]


@dataclass(frozen=True)
class Line:
    """Broken wherever `y` is NaN."""

    x: Array
    y: Array
    colour: str
    sd: Array | None = None
    dashed: bool = False
    joined: bool = True
    dot_size: float = 0
    dot_labels: Sequence[str] = ()
    one_sided: bool = False  # its band runs to the top of the plot


def round_step(least: float) -> float:
    """The smallest of 1, 2 or 5 times a power of ten that is at least `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least * (1 - 1e-9))


def chart(
    title: str, x: Axis, y: Axis, lines: Sequence[Line], size: tuple[int, int], backdrop: str = ""
) -> Markup:
    """`title` is read out in place of the picture. `size` is in CSS pixels at full width.

    `backdrop` is the address of an image that fills the plot.
    """
    plot = _Plot(x, y, size[0] - _LEFT - _RIGHT, size[1] - _TOP - _BOTTOM)
    # Faded as one group, so that wide bands do not darken where they overlap.
    bands = f'<g class="bands">{"".join(map(plot.band, lines))}</g>'
    image = (
        f'<image href="{backdrop}" width="{plot.width}" height="{plot.height}" preserveAspectRatio="none"/>'
    )
    parts = [*plot.axes(), image * bool(backdrop), bands, *map(plot.stroke, lines), *map(plot.dots, lines)]
    if not any(np.isfinite(line.y).any() for line in lines):
        parts.append(_text(plot.width / 2, plot.height / 2, "Not measured here", "middle label"))
    opening = Markup('<svg class="chart" role="img" aria-label="{}" viewBox="{} {} {} {}">')
    return opening.format(title, -_LEFT, -_TOP, *size) + Markup("".join(parts) + "</svg>")


def dots(x: Array, y: Array, colour: str, size: float, opacity: float = 1) -> str:
    """Round caps on strokes of no length: a fraction of the bytes that circles take."""
    path = "M%g %gh0" * len(x) % tuple(np.column_stack([x, y]).round(1).ravel().tolist())
    return f'<path class="dots" d="{path}" stroke="{colour}" stroke-width="{size:.3g}" opacity="{opacity}"/>'


@dataclass(frozen=True)
class _Plot:
    x: Axis
    y: Axis
    width: int
    height: int

    def across(self, values: Array | float) -> Array:
        return self.x.share(values) * self.width

    def down(self, values: Array | float) -> Array:
        return (1 - self.y.share(values)) * self.height

    def axes(self) -> Iterator[str]:
        for value, name in self.x.ticks(self.width / 45):
            yield f'<path class="grid" d="M{self.across(value):.1f} 0V{self.height}"/>'
            yield _text(self.across(value), self.height + 16, name, "middle")
        for value, name in self.y.ticks(self.height / 26):
            yield f'<path class="{"grid" if value else "frame"}" d="M0 {self.down(value):.1f}H{self.width}"/>'
            yield _text(-6, self.down(value) + 4, name, "end")
        yield f'<rect class="frame" width="{self.width}" height="{self.height}"/>'
        yield _text(self.width / 2, self.height + 34, self.x.label, "middle label")
        yield f'<g transform="rotate(-90)">{_text(-self.height / 2, -44, self.y.label, "middle label")}</g>'

    def band(self, line: Line) -> str:
        if line.sd is None:
            return ""
        across = self.across(line.x)
        upper, lower = (
            np.clip(self.down(line.y + n * line.sd), 0, self.height) for n in (MARGIN_SDS, -MARGIN_SDS)
        )
        upper = 0 * upper if line.one_sided else upper
        outlines = [
            _path(np.r_[across[run], across[run][::-1]], np.r_[upper[run], lower[run][::-1]]) + "Z"
            for run in _known_runs(upper)
        ]
        return f'<path class="band" color="{line.colour}" d="{"".join(outlines)}"/>'

    def stroke(self, line: Line) -> str:
        if not line.joined:
            return ""
        across, down = self.across(line.x), self.down(line.y)
        path = "".join(_path(across[run], down[run]) for run in _known_runs(down))
        return f'<path class="line{" dashed" * line.dashed}" stroke="{line.colour}" d="{path}"/>'

    def dots(self, line: Line) -> str:
        if not line.dot_size:
            return ""
        across, down = self.across(line.x), self.down(line.y)
        known = np.isfinite(down)
        labels = [
            _text(across[index], down[index] - line.dot_size, label, "middle")
            for index, label in enumerate(line.dot_labels)
            if known[index]
        ]
        return dots(across[known], down[known], line.colour, line.dot_size) + "".join(labels)


def _known_runs(values: Array) -> list[slice]:
    edges = np.flatnonzero(np.diff(np.r_[False, np.isfinite(values), False]))
    return [slice(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]


def _path(x: Array, y: Array) -> str:
    # The closing step of no length makes a run of one point visible.
    return "M" + "%.1f %.1f " * len(x) % tuple(np.column_stack([x, y]).ravel().tolist()) + "h0"


def _text(x: Array | float, y: Array | float, text: str, classes: str) -> str:
    return f'<text class="{classes}" x="{float(x):.1f}" y="{float(y):.1f}">{escape(text)}</text>'
