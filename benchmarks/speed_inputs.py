"""Renders one input of the speed benchmarks: python -m benchmarks.speed_inputs KIND SCALE STORE

SCALE is small or usual. `speed_store.Store` calls this for whatever its folder lacks.
"""

import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from benchmarks.estimate_speed import write_photographs
from benchmarks.psfex import write_fits
from benchmarks.speed_store import Store
from mtflab import jobs
from mtflab.frames.decode import read_frame
from mtflab.optics.sensor import SensorModel
from mtflab.results.folder import RESULT_FILE
from mtflab.results.mtf import DEFAULT_FREQUENCIES_LP_MM
from mtflab.results.storage import write_result
from support import edge_pictures, lenses, photographs
from support.lossless_jpeg import compress_dng

SIZES_PX = {"small": (1536, 1024), "usual": (8688, 5792)}
LENS = "plain-f2.8"
EXPOSURES = 4


def bracket(folder, scale, store):
    """4 frames, or 40."""
    frames, spacing_px = (1, 64.3) if scale == "small" else (10, 108.6)
    lenses.write_bracket(
        LENS, folder, EXPOSURES, frames, size_px=SIZES_PX[scale], spacing_px=spacing_px, detail="draft"
    )


def compressed(folder, scale, store):
    """One frame of each of the bracket's exposures."""
    paths = sorted(store.input("bracket", scale).glob("*.dng"))
    for path in paths[:: len(paths) // EXPOSURES]:
        compress_dng(path, folder / path.name)


def mono(folder, scale, store):
    """One frame without faults, also as FITS, with its true MTF. The peers cannot read a colour mosaic."""
    sensor = dict(zip(("width_px", "height_px"), SIZES_PX[scale], strict=True), pattern="mono")
    made = lenses.write_bracket(LENS, folder, exposures=1, frames=1, faults=False, sensor=sensor)
    write_fits(folder / "frame.fits", read_frame(made.paths[0]).pixels)
    x_px, y_px = (axis[1::3, 1::3].ravel() for axis in made.truth.sensor.geometry.grid())
    mtf = made.truth.mtf(x_px, y_px, DEFAULT_FREQUENCIES_LP_MM, "mono")
    pinhole_px = np.mean(made.rig.sources(made.truth).diameter_px)
    np.savez(folder / "truth.npz", x_px=x_px, y_px=y_px, mtf=mtf, pinhole_px=pinhole_px)


def result(folder, scale, store):
    jobs.extract(store.input("bracket", scale), folder)


def fleet(folder, scale, store):
    """The result under 20 lens ids, as `compare` drops mere copies. It reads no PSFs, so none are kept."""
    first = jobs.load(store.input("result", scale))
    measurements = tuple(replace(one, psfs=None) for one in first.measurements)
    for index in range(20):
        identity = replace(first.identity, lens_id=f"copy-{index:02}")
        (folder / identity.lens_id).mkdir()
        copy = replace(first, identity=identity, measurements=measurements)
        write_result(copy, folder / identity.lens_id / RESULT_FILE)


def photos(folder, scale, store):
    """One of 3.5 MP, or four of 50 MP."""
    if scale == "usual":
        write_photographs(folder)
        return
    rng = np.random.default_rng(0)
    camera = photographs.Camera(lenses.imager(LENS, photographs.SENSOR))
    planes = [photographs.picture_plane(*picture) for picture in photographs.pictures()[:5]]
    camera.write(folder / "0.dng", camera.image(photographs.collage(planes, rng)), rng)


def chart(folder, scale, store):
    squares = edge_pictures.closed_form_chart(*SIZES_PX[scale], 222, edge_pictures.Gaussians.with_mtf50(0.25))
    edge_pictures.write_frame(folder / "chart.dng", squares, SensorModel(*SIZES_PX[scale]))


def edge(folder, scale, store):
    """Named by their sides."""
    for side_px in (64, 256, 810):
        profile = edge_pictures.Gaussians.with_mtf50(0.25).profile(
            edge_pictures.edge_distances((side_px, side_px), 5)
        )
        cv2.imwrite(str(folder / f"{side_px}.png"), (5_000 + 40_000 * profile).astype(np.uint16))


def calibration(folder, scale, store):
    width_px, height_px = SIZES_PX[scale]
    if scale == "small":
        width_px, height_px = photographs.SENSOR.width_px, photographs.SENSOR.height_px
    (folder / "system.yaml").write_text(
        "lens: {focal_length_mm: 50, open_f_number: 2.8, spherical_um: -130,"
        " longitudinal_colour_um: [12, 24]}\n"
        f"sensor: {{width_px: {width_px}, height_px: {height_px}, pitch_um: 4.14}}\n"
    )
    jobs.defocus_calibrate(folder / "system.yaml", folder, quick=True)


KINDS = {
    one.__name__: one for one in (bracket, compressed, mono, result, fleet, photos, chart, edge, calibration)
}

if __name__ == "__main__":
    kind, scale, root = sys.argv[1:]
    store = Store(Path(root))
    with store.filling(kind, scale) as folder:
        KINDS[kind](folder, scale, store)
