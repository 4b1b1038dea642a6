"""The tutorials' benches, small enough for tests."""

import json

from mtflab.devices.bench import load_bench

WIDTH_PX, HEIGHT_PX, SPACING_PX = 960, 640, 52.3


def shrink_benches(folder):
    """Files that hide the built-in benches. The lens keeps its aberrations and its angle of view."""
    for name in ("simulated-good", "simulated-decentred", "simulated-soft"):
        settings = load_bench(name).simulated.model_dump(mode="json", exclude_unset=True)
        settings["lens"]["focal_length_mm"] *= WIDTH_PX / settings["sensor"]["width_px"]
        settings["sensor"] |= {"width_px": WIDTH_PX, "height_px": HEIGHT_PX}
        settings["pose"]["spacing_px"] = SPACING_PX
        (folder / name).write_text(json.dumps({"simulated": settings}))
