"""Burge and Geisler's figure 2: the filters, their responses with the Gaussian fits, and the estimates."""

from importlib.resources import files

import numpy as np

from mtflab.report.svg import Axis, Line, chart

CLASS_COLOURS = {"L": "#c8401e", "S": "#0072b2"}
SHOWN_DIOPTRES = {-2: "#08306b", -1: "#2f9fd0", 0: "#555555", 1: "#f0a030", 2: "#a01515"}
SHOWN_FILTERS = 4


def figure_page(trial, test_dioptres):
    style = (files("mtflab.report") / "templates" / "style.css").read_text(encoding="utf-8")
    filters = "".join(_filter(trial, rank) for rank in range(SHOWN_FILTERS))
    levels = {f"{level:g} D": colour for level, colour in SHOWN_DIOPTRES.items()}
    return f"""<!doctype html><meta charset="utf-8"><title>Estimating defocus</title><style>{style}</style>
<h3>a. The first {SHOWN_FILTERS} of {len(trial.decoder.filters)} filters</h3>
{_legend({f"{name} cones": colour for name, colour in CLASS_COLOURS.items()})}
<div class="columns four">{filters}</div>
<div class="columns two">
<div><h3>b. Training responses and their Gaussians (one sd)</h3>
{_responses(trial)}{_legend(levels)}</div>
<div><h3>c. Estimates from test patches</h3>{_estimates(trial, test_dioptres)}
{_legend({"trained levels": "#1c2733", "untrained levels": "#c8401e"})}
<p class="aside">Medians, with the 68% (thick) and 90% (thin) intervals of the estimates. Simulated.</p></div>
</div>"""


def _legend(colours):
    entries = (
        f'<span><i style="border-color: {colour}"></i>{name}</span>' for name, colour in colours.items()
    )
    return f'<p class="legend">{"".join(entries)}</p>'


def _filter(trial, rank):
    features, weights = trial.simulator.features, trial.decoder.filters[rank]
    parts = features.by_class(weights[:-1] / np.linalg.norm(weights))
    lines = [
        Line(np.arange(1, part.size + 1) / features.patch_deg, part[0], CLASS_COLOURS[grid.name])
        for grid, part in zip(features.grids, parts, strict=True)
    ]
    axes = Axis("cycles per degree", 0, 36), Axis(f"Filter {rank + 1}", -0.8, 0.8)
    return chart(f"Filter {rank + 1}", *axes, lines, (260, 200))


def _responses(trial):
    decoder, um_per_dioptre = trial.decoder, trial.simulator.system.um_per_dioptre
    turn = np.linspace(0, 2 * np.pi, 49)
    lines = []
    for dioptres, colour in SHOWN_DIOPTRES.items():
        level = np.abs(decoder.levels_um - dioptres * um_per_dioptre).argmin()
        spread = np.linalg.cholesky(decoder.covariances[level, :2, :2]) @ [np.cos(turn), np.sin(turn)]
        responses = decoder.responses(trial.training.spectra[level, :120])[:, :2]
        lines.append(Line(*responses.T, colour, joined=False, dot_size=2.5))
        lines.append(Line(*(decoder.means[level, :2, None] + spread), colour))
    most = 1.05 * max(np.abs([line.x, line.y]).max() for line in lines)
    axes = (Axis(f"Response of filter {number}", -most, most) for number in (1, 2))
    return chart("Responses of the first two filters", *axes, lines, (500, 480))


def _estimates(trial, test_dioptres):
    low90, low68, median, high68, high90 = trial.errors([0.05, 0.16, 0.5, 0.84, 0.95]) + test_dioptres
    lines = [Line(np.array([-2.2, 2.2]), np.array([-2.2, 2.2]), "#a9b3bd", dashed=True)]

    def bars(at, low, high, colour):
        gaps = np.full(len(at), np.nan)
        return Line(np.repeat(at, 3), np.column_stack([low, high, gaps]).ravel().clip(-2.25, 2.25), colour)

    for chosen, colour in ((slice(0, None, 2), "#1c2733"), (slice(1, None, 2), "#c8401e")):
        at = test_dioptres[chosen]
        lines.append(bars(at, low90[chosen], high90[chosen], colour))
        lines += [bars(at + side, low68[chosen], high68[chosen], colour) for side in (-0.014, 0.014)]
        lines.append(Line(at, median[chosen], colour, joined=False, dot_size=8))
    axes = Axis("Defocus (dioptres)", -2.25, 2.25), Axis("Estimate (dioptres)", -2.25, 2.25)
    return chart("Estimated against true defocus", *axes, lines, (500, 480))
