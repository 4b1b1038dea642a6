"""Follows each edge to a small fraction of a pixel, as a polynomial of up to the fifth degree.

An edge that is nearer level than upright is described with x and y exchanged, so it always crosses rows.
"""

from typing import NamedTuple

import numpy as np

from mtflab.core.arrays import Array, robust_sd
from mtflab.core.parallel import map_ahead
from mtflab.esfr.finding import EdgeSegments
from mtflab.esfr.planes import Plane

TERMS = 6
_SIGNIFICANT_SDS = 3.5
_LEAST_RADIUS_PX, _RADIUS_PER_BLUR = 6.0, 4.0
_ITERATIONS = 5
_DIAGONAL_RIPPLE_PX = 0.3
_MOST_SLOPE_ALONG_COLUMNS = 0.7  # beyond it, greens three rows apart blur an edge more than a guide's means
_STRAY_SDS, _LEAST_SCATTER_PX = 5.0, 0.02
_SAMPLES_AT_ONCE = 60_000  # stays in the cache


class Traces(NamedTuple):
    transposed: Array  # bool (edge,)
    middle_row: Array
    half_rows: Array
    coefficients: Array  # (edge, power): the column, in powers of (row − middle_row) / half_rows
    polarity: Array  # 1 where higher columns are brighter, else −1
    light_slope: Array  # the share by which the light grows from the middle row to the last
    wander_px: Array  # how far the edge strays from its polynomial, beyond noise; infinite if it was lost

    def take(self, chosen: Array | slice) -> "Traces":
        return Traces(*(values[chosen] for values in self))

    @property
    def slope(self) -> Array:
        """Columns per row, from end to end."""
        return self.coefficients[:, 1::2].sum(axis=1) / self.half_rows

    @property
    def on_edge_px(self) -> Array:
        """(edge, xy): the middle of the straight line that follows it best."""
        columns = self.coefficients[:, ::2] @ (1 / np.arange(1, TERMS, 2))
        places = np.column_stack([columns, self.middle_row])
        return np.where(self.transposed[:, None], places[:, ::-1], places)

    @property
    def normal(self) -> Array:
        """(edge, xy), towards the bright side."""
        across = np.column_stack([np.ones_like(self.slope), -self.slope])
        across *= (self.polarity / np.hypot(1, self.slope))[:, None]
        return np.where(self.transposed[:, None], across[:, ::-1], across)


def trace_edges(plane: Plane, segments: EdgeSegments, blur_px: Array) -> Traces:
    transposed = np.abs(segments.normal[:, 1]) > np.abs(segments.normal[:, 0])
    (column, middle_row), (across, along) = (
        np.where(transposed, pairs.T[::-1], pairs.T) for pairs in (segments.centre_px, segments.normal)
    )
    half_rows = segments.length_px * np.abs(across) / 2
    coefficients = np.zeros((len(column), TERMS))
    coefficients[:, 0], coefficients[:, 1] = column, -along / across * half_rows
    light_slope, wander_px = np.zeros((2, len(column)))
    traces = Traces(transposed, middle_row, half_rows, coefficients, np.sign(across), light_slope, wander_px)
    radius_px = np.maximum(_LEAST_RADIUS_PX, _RADIUS_PER_BLUR * blur_px) / np.abs(across)

    # Edges of like size are traced together.
    sizes = np.ceil(np.log(radius_px) * 3) * 100 + np.ceil(np.log(half_rows) * 5)
    batches = []
    for size in np.unique(sizes):
        alike = np.flatnonzero(sizes == size)
        samples = np.sum(half_rows[alike] * 3 * radius_px[alike])
        batches += np.array_split(alike, min(int(samples / _SAMPLES_AT_ONCE) + 1, len(alike)))
    refined = map_ahead(lambda batch: _refine(plane, traces.take(batch), radius_px[batch]), batches)
    for batch, parts in zip(batches, refined, strict=True):
        coefficients[batch], light_slope[batch], wander_px[batch] = parts
    return traces


def _refine(plane: Plane, traces: Traces, radius_px: Array) -> tuple[Array, Array, Array]:
    """Newton's steps towards where the gradient balances under a smooth window, in each pair of rows."""
    spread = np.linspace(-1, 1, int(traces.half_rows.max()))
    rows = np.rint(traces.middle_row[:, None] + (traces.half_rows[:, None] - 1) * spread - 0.5).astype(int)
    places = (rows + 0.5 - traces.middle_row[:, None]) / traces.half_rows[:, None]
    powers = np.polynomial.polynomial.polyvander(places, TERMS - 1)
    taps = np.arange(-(half := int(radius_px.max()) + 2), half + 1)
    inverse_radius = (1 / radius_px).astype(np.float32)[:, None, None]
    coefficients, weights = traces.coefficients, np.ones_like(places)
    is_x_trans = plane.x_trans_greens is not None
    ripple_px = _DIAGONAL_RIPPLE_PX * traces.slope**2 * (plane.is_mosaic or is_x_trans)
    diagonal_px = rows * np.sign(traces.slope)[:, None]
    first_columns, lost = (powers @ coefficients[..., None])[..., 0], np.zeros(len(rows), bool)
    columns = first_columns
    for iteration in range(_ITERATIONS):
        if iteration in (0, 2):
            nearest = np.rint(columns).astype(int)
            values = _row_pairs(plane, traces, rows, nearest[..., None] + taps)
        u = ((nearest - columns).astype(np.float32)[..., None] + taps.astype(np.float32)) * inverse_radius
        inside = np.maximum(1 - u * u, 0)
        window = inside * inside
        level = np.einsum("ijk,ijk->ij", values, window) / (np.einsum("ijk->ij", window) + 1e-6)
        windowed = (values - level[..., None]) * window
        # By parts, from the gradient times u(1 − u²)⁴, and the derivative of that by the column.
        imbalance = np.einsum("ijk,ijk,ijk->ij", windowed, inside, 9 * inside - 8)
        rates = 24 * np.einsum("ijk,ijk,ijk->ij", windowed, u, 3 * inside - 2) * inverse_radius[..., 0]
        rate = traces.polarity * np.maximum(traces.polarity * rates.mean(axis=1), 1e-12)
        most_px = radius_px[:, None] / 3
        found = columns - np.clip(imbalance / rate[:, None], -most_px, most_px)
        ripples = _ripples(columns, columns - diagonal_px, ripple_px, is_x_trans)
        # Until the edge is close, the ripples are out of step with it and must not be taken for bends.
        least_scatter_px = np.hypot(_LEAST_SCATTER_PX, ripple_px * (1 if iteration < 3 else 0.3))
        coefficients, residuals = _polynomial(powers, ripples, found, weights, least_scatter_px)
        columns = (powers @ coefficients[..., None])[..., 0]
        lost |= np.abs(columns - first_columns).max(axis=1) > radius_px
        coefficients[lost], columns[lost] = traces.coefficients[lost], first_columns[lost]
        stray_px = _STRAY_SDS * np.maximum(robust_sd(residuals, axis=1), _LEAST_SCATTER_PX)
        weights = np.maximum(1 - (residuals / stray_px[:, None]) ** 2, 0.01) ** 2

    centred = places - places.mean(axis=1, keepdims=True)
    light_slope = np.sum(centred * level, axis=1) / np.sum(centred**2, axis=1)
    light_slope /= np.maximum(level.mean(axis=1), np.abs(rate) / 2)
    # Noise differs from one pair of rows to the next, and a real bend does not.
    shared = np.mean(residuals[:, 1:] * residuals[:, :-1], axis=1)
    chance = 3 * robust_sd(np.diff(residuals), axis=1) ** 2 / 2 / np.sqrt(len(spread))
    return (
        coefficients,
        np.clip(light_slope, -0.3, 0.3),
        np.where(lost, np.inf, np.sqrt(np.maximum(shared - chance, 0))),
    )


def _row_pairs(plane: Plane, traces: Traces, rows: Array, columns: Array) -> Array:
    """A value above black in every column. Of a mosaic, two rows hold one green pixel in each."""
    turned = traces.transposed[:, None, None]

    def read(row: Array) -> Array:
        y, x = np.where(turned, columns, row), np.where(turned, row, columns)
        height, width = plane.pixels.shape
        return plane.pixels[y.clip(0, height - 1), x.clip(0, width - 1)].astype(np.float32)

    rows = rows[..., None]
    if plane.x_trans_greens is not None:
        # The guide's means would soften every third column. Greens along the edge blur far less across it.
        place = turned.astype(int), rows % 6, columns % 6
        is_upright = np.abs(traces.slope)[:, None, None] < _MOST_SLOPE_ALONG_COLUMNS
        above, below = (gaps[place] * is_upright for gaps in _rows_to_green(plane.x_trans_greens))
        share = ((above + 0.5) / (above + below + 1)).astype(np.float32)
        return (1 - share) * read(rows - above) + share * read(rows + 1 + below) - float(plane.black.mean())
    if not plane.is_mosaic:
        return (read(rows) + read(rows + 1)) / 2 - float(plane.black.mean())
    is_green = plane.channel_at == plane.channels.index("green")
    return read(rows + ((rows + columns + int(is_green[0, 1])) & 1)) - float(plane.black[is_green].mean())


def _rows_to_green(is_green: Array) -> tuple[Array, Array]:
    """Each (transposed, row, column) of the cell: the rows to skip upwards, and from the next downwards."""
    cells = np.stack([is_green, is_green.T])
    above, below = (
        np.argmax([np.roll(cells, shift, axis=1) for shift in shifts], axis=0)
        for shifts in ((0, 1, 2), (-1, -2, -3))
    )
    return above, below


def _ripples(columns: Array, diagonals: Array, ripple_px: Array, is_x_trans: bool) -> Array:
    """(edge, row, term): how aliasing moves a row's reading as the edge drifts across the pixels.

    Each term is scaled by its usual size over the usual noise. Towards 45° the greens of a mosaic line up
    with the edge, 1.4 px apart, and their ripple is both large and slow enough to pass for a bend.
    """
    of_greens = [diagonals / 3, columns / 3] if is_x_trans else [diagonals / 2]
    terms = [(2.0, columns), *((ripple_px[:, None] / _LEAST_SCATTER_PX, turns) for turns in of_greens)]
    angles = [(size, 2 * np.pi * (turns % 1).astype(np.float32)) for size, turns in terms]
    return np.stack([size * wave(angle) for size, angle in angles for wave in (np.cos, np.sin)], -1)


def _polynomial(
    powers: Array, ripples: Array, columns: Array, weights: Array, least_scatter_px: Array
) -> tuple[Array, Array]:
    """Coefficients, up to the highest power that stands out from the scatter, and the residuals.

    Higher powers would fit the noise, and so read as sharpness.
    """
    terms = np.concatenate([ripples, powers], axis=-1)
    power = np.arange(-ripples.shape[-1], TERMS)
    weighted = (terms * weights[..., None]).swapaxes(1, 2)
    whitener = np.linalg.inv(np.linalg.cholesky(weighted @ terms + np.diag(np.where(power < 0, 1, 1e-9))))
    mean = columns.mean(axis=1, keepdims=True)
    parts = (whitener @ (weighted @ (columns - mean)[..., None]))[..., 0]
    unexplained = np.sum(weights * (columns - mean) ** 2, axis=1) - np.sum(parts**2, axis=1)
    variance = np.maximum(unexplained / max(columns.shape[1] - TERMS, 1), least_scatter_px**2)
    needed = (parts**2 > _SIGNIFICANT_SDS**2 * variance[:, None]) | (power < 2)
    parts *= np.logical_or.accumulate(needed[:, ::-1], axis=1)[:, ::-1]
    coefficients = whitener.swapaxes(1, 2) @ parts[..., None]
    residuals = columns - mean - (terms @ coefficients)[..., 0]
    return coefficients[:, -TERMS:, 0] + mean * (np.arange(TERMS) == 0), residuals
