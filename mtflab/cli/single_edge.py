"""One edge's MTF50 and curve, for the terminal."""

import textwrap
from collections.abc import Iterator

import numpy as np

from mtflab.core.margins import MARGIN_SDS, MEANING
from mtflab.esfr.single import CYCLES_PX, SingleEdge

_NYQUIST_CYCLES_PX = 0.5
_WIDTH = 79


def edge_lines(edge: SingleEdge) -> Iterator[str]:
    axis = "upright" if edge.upright else "level"
    yield (
        f"Edge of {edge.length_px:.0f} px, {edge.slant_deg:.1f}° from {axis}, "
        f"read to {edge.reach_px:.0f} px on each side."
    )
    for note in edge.notes:
        yield from textwrap.wrap(note, _WIDTH, subsequent_indent="  ")
    yield ""
    for channel in edge.curves:
        yield f"MTF50 {channel}: {edge.mtf50_text(channel)}"
    yield ""
    main = edge.main_channel
    yield f"SFR after ISO 12233. The last two columns are for {main}: its margin, and the"
    yield f"fit without most of the noise, which gives MTF50. {MEANING}."
    columns = {name: curve.standard.value for name, curve in edge.curves.items()}
    columns |= {"±": MARGIN_SDS * edge.curves[main].standard.sd, "fitted": edge.curves[main].fitted.value}
    yield "cycles/px" + "".join(f"{name:>11}" for name in columns)
    for index in range(0, np.count_nonzero(CYCLES_PX <= _NYQUIST_CYCLES_PX), 2):
        yield f"{CYCLES_PX[index]:9.2f}" + "".join(f"{values[index]:11.4f}" for values in columns.values())
