"""The validation page and the README's headline figures, from the benchmarks' stored baselines."""

import ast
import shlex
import textwrap
from fnmatch import fnmatchcase

from benchmarks.__main__ import benchmark_names
from benchmarks.baseline import BASELINES, Baseline, read_baseline
from manual.figure_tables import figure_tables, shown
from manual.markdown import anchor, table

# The page's parts in order, with patterns for their benchmarks. A benchmark goes to the first that it fits.
_SPEED = ("*speed", "library", "publishing", "replay", "against_release", "listing")
_TOPICS = {
    "Verdicts and diagnosis": ("verdict*", "diagnosis", "sweeps", "brackets", "mixed_frames"),
    "Points": ("accuracy", "designs", "sensors", "stars", "kernel_regression", "lensfun"),
    "Other lenses and targets": ("reticle", "fisheye_macro", "star_shapes"),
    "Charts": ("edges*", "agreement"),
    "Photographs": ("estimate*",),
    "Defocus": ("defocus*",),
    "The bench": ("align", "autofocus", "stop_rule", "cameras", "drivers", "survival", "rendering"),
    "Files": ("raw_files", "formats", "storage"),
    "Other benchmarks": ("*",),
    "Speed": _SPEED,
}
# What was measured, its benchmark, and a pattern for the names of its figures.
_HEADLINES = (
    ("A pinhole panel, through six model lenses", "accuracy", "*, green: mean error"),
    (
        "A pinhole panel, through the worst of 14 ray-traced designs",
        "designs",
        "extract, all, green, mean error of*",
    ),
    ("A printed chart, through the worst of those designs", "designs", "edges, all, green, mean error of*"),
    (
        "Eight photographs, read by the CNN, through four designs that it has not met",
        "estimate_designs",
        "*-f?.?, eight photographs: mean error",
    ),
)


def benchmarks() -> str:
    by_topic: dict[str, list[str]] = {topic: [] for topic in _TOPICS}
    for name in benchmark_names():
        by_topic["Speed" if _place(name, _SPEED) is not None else _topic(name)].append(name)
    overview, sections = [], []
    for topic, names in by_topic.items():
        stored = {
            name: read_baseline(path) for name in names if (path := BASELINES / f"{name}.json").exists()
        }
        names.sort(key=lambda name: (name not in stored, _place(name, _TOPICS[topic])))
        overview += [_overview_row(stored[name]) for name in names if name in stored]
        sections += [f"## {topic}"] * bool(names) + [_section(name, stored.get(name)) for name in names]
    return "\n\n".join([table(("Benchmark", "Inputs", "Targets met"), overview), *sections])


def headlines() -> str:
    rows = []
    for label, name, pattern in _HEADLINES:
        baseline = read_baseline(BASELINES / f"{name}.json")
        figures = [one for one in baseline.figures if fnmatchcase(one.name, pattern)]
        if not figures:
            raise LookupError(
                f"No figure of {name} is named like '{pattern}'. Mend _HEADLINES in {__file__}."
            )
        link = f"[{label}](docs/validation.md#{anchor(baseline.title)})"
        rows.append((link, _inputs([one.real for one in figures]), shown(figures)))
    return table(("Measured from", "Inputs", "Mean error in MTF"), rows)


def _topic(name: str) -> str:
    return next(topic for topic, patterns in _TOPICS.items() if _place(name, patterns) is not None)


def _place(name: str, patterns: tuple[str, ...]) -> int | None:
    return next((at for at, pattern in enumerate(patterns) if fnmatchcase(name, pattern)), None)


def _inputs(real: list[bool]) -> str:
    return "Real" if all(real) else "Simulated and real" if any(real) else "Simulated"


def _overview_row(baseline: Baseline) -> tuple[str, str, str]:
    met = [not one.is_open for one in baseline.figures if one.target is not None]
    count = f"{sum(met)} of {len(met)}" if met else "No targets"
    return (
        f"[{baseline.title}](#{anchor(baseline.title)})",
        _inputs([one.real for one in baseline.figures]),
        count if all(met) else f"**{count}**",
    )


def _section(name: str, baseline: Baseline | None) -> str:
    summary, *paragraphs = _docstring(name).split("\n\n")
    command = f"python -m benchmarks.{name}"
    if baseline is None:
        return f"### {name}\n\n" + _wrapped(
            f"{summary} Run `{command}`. It has no baseline, so no figure is quoted."
        )
    method = [baseline.method, *(one for one in paragraphs if "python -m" not in one)]
    real = [one.real for one in baseline.figures]
    settings = ", ".join(f"`{key}={shlex.quote(str(value))}`" for key, value in baseline.arguments.items())
    return "\n\n".join(
        [
            f"### {baseline.title}",
            f"*{_inputs(real)} inputs.* Run `{command}`{f' with {settings}' if settings else ''}.",
            *map(_wrapped, method),
            figure_tables(baseline.figures, mark_real=not all(real)),
        ]
    )


def _docstring(name: str) -> str:
    """Read as text, since some benchmarks are slow to import."""
    source = (BASELINES.parent / f"{name}.py").read_text(encoding="utf-8")
    return ast.get_docstring(ast.parse(source)) or ""


def _wrapped(paragraph: str) -> str:
    if paragraph.startswith(("- ", "|")):
        return paragraph
    return textwrap.fill(" ".join(paragraph.split()), 120, break_on_hyphens=False, break_long_words=False)
