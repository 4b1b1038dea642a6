"""The labelled training patches of an export."""

from pathlib import Path

from mtflab.core.progress import Progress
from mtflab.results import layout, wording
from mtflab.results.layout import described
from mtflab.results.result import Result
from mtflab.results.tree import Group, Variable
from mtflab.training import examples


def add_training_patches(
    tree: Group, result: Result, count: int, seed: int, photos: Path | None, progress: Progress
) -> None:
    """Add the group `training`: scenes blurred by the result's PSFs, each labelled with that blur's MTF."""
    made = examples.training_patches(result, count, seed, photos, progress)
    label = described("MTF of the patch's blur: lens times sensor")
    variables = {
        "direction": layout.DIRECTION,
        "frequency_lp_mm": Variable(("frequency_lp_mm",), made.frequencies_lp_mm, layout.FREQUENCY),
        "patches": Variable(("patch", "row", "column"), made.patches, described("linear light")),
        "mtf": Variable(("patch", "direction", "frequency_lp_mm"), made.mtf, label),
    }
    scenes = f"photographs from {photos.name}" if photos else "dead leaves and the Joshi pattern"
    attributes = {"processing": examples.PROCESSING, "scenes": wording.printable(scenes), "seed": str(seed)}
    tree.groups["training"] = Group(attributes, variables)
