"""A chart that stands alone, with its title and key, as SVG or PNG."""

import base64
import html
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup

from mtflab.core.coordinates import DIRECTIONS
from mtflab.core.errors import InputError
from mtflab.report.rendering import render


@dataclass(frozen=True)
class StandaloneChart:
    """One chart. `svg` and `png` are the contents of its files."""

    title: str
    source: str  # what it is of, for a chart that is cut out of its report
    plot: Markup
    size: tuple[int, int]
    legend: Sequence[tuple[str, str]] = ()
    line_styles: Sequence[str] = DIRECTIONS  # what solid and dashed stand for, if anything

    @property
    def svg(self) -> str:
        return render("chart.svg", chart=self, is_headed=True)

    @property
    def unheaded_svg(self) -> bytes:
        """For Typst, which sets text in any script better than an SVG's reader does."""
        return render("chart.svg", chart=self, is_headed=False).encode()

    @property
    def png(self) -> bytes:
        from mtflab.report import typesetting

        data = {"title": self.title, "source": typesetting.isolated(self.source), "width": self.size[0]}
        return typesetting.png("chart.typ", data, {"chart.svg": self.unheaded_svg})

    def save(self, path: str | Path) -> Path:
        """Write an SVG or a PNG file, in place of any of that name, and return its path."""
        path = Path(path).expanduser()
        if path.suffix.lower() not in (".svg", ".png"):
            raise InputError(
                f"A chart is saved as SVG or PNG. Name the file {path.stem}.svg or {path.stem}.png."
            )
        path.write_bytes(self.png if path.suffix.lower() == ".png" else self.svg.encode())
        return path

    def __repr__(self) -> str:
        return f"<Chart: {self.title}>"

    def _repr_svg_(self) -> str:
        return self.svg

    def _repr_html_(self) -> str:
        data = base64.b64encode(self.svg.encode()).decode()
        return f'<img alt="{html.escape(self.title)}" src="data:image/svg+xml;base64,{data}">'
