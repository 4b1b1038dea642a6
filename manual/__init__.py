"""Writes the parts of the manual that follow from the code, the baselines and real runs."""

from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]


def pages() -> list[Path]:
    return [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/**/*.md"))]
