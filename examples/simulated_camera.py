"""Stands in for your camera in the tutorials: it writes RAW files of a printed chart or of ordinary scenes.

python examples/simulated_camera.py chart|photos BENCH FOLDER
"""

import argparse
from pathlib import Path

from mtflab.devices.bench import load_bench
from mtflab.simulation.rig import Rig

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("subject", choices=["chart", "photos"])
parser.add_argument("bench", help="a simulated bench, whose lens and camera are used")
parser.add_argument("folder", type=Path)
arguments = parser.parse_args()

bench = load_bench(arguments.bench)
settings = bench.simulated
if settings is None:
    parser.error(f"{arguments.bench} is not a simulated bench.")
if arguments.subject == "chart":
    # Squares that lie 40 mm apart, as `mtflab target squares` prints them.
    period_px = settings.pose.spacing_px * 40 / bench.panel.spacing_mm
    settings = settings.model_copy(
        update={"scene": settings.scene.model_copy(update={"squares_px": period_px})}
    )
    scenes = [None, None]
else:
    scenes = [1, 2, 3, 4]

rig = Rig(settings, bench.panel)
imager = rig.imager().focused(frequency_lp_mm=30)
arguments.folder.mkdir(parents=True, exist_ok=True)
for number, scene in enumerate(scenes, 1):
    path = arguments.folder / f"IMG_{number:04}.dng"
    path.write_bytes(rig.dng(imager, exposure_s=1 / 80, frame=number, scene=scene))
    print(path)
