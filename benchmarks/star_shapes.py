"""FWHM, half-flux radius and eccentricity, on drawn skies and on real ones.

The drawn stars are Moffat's, as is the fitted profile, so they test sampling, noise, colour and drift, and
not the choice of profile. Real stars have no truth. Their half-flux radii are set against plain aperture
photometry of the same stars, and two halves of a night against each other. KStars reads the defocused
frames lower; its figures are recorded.
"""

import itertools

import numpy as np

import mtflab
from benchmarks.scoreboard import Scoreboard
from mtflab.frames.decode import read_frame
from support import SHARED
from support.skies import MoffatSky
from support.stars import measure

FIGURES = {"fwhm_px": "FWHM", "half_flux_radius_px": "half-flux radius", "eccentricity": "eccentricity"}
KSTARS_PX = (3.92, 2.13, 1.25)


def drawn_errors(seed, is_drifting):
    """(cell, figure, error and sd). Sizes are shares of the truth."""
    random = np.random.default_rng([seed, 77])
    fwhm_px, eccentricity, angle_deg, beta = random.uniform((1.5, 0, -90, 2.5), (5, 0.7, 90, 8))
    sky = MoffatSky(fwhm_px, eccentricity, angle_deg, beta, ("mono", "RGGB")[seed % 2], seed=seed)
    result = sky.measured(random.uniform(-1, 1, (4, 2)) @ [1, 1j] if is_drifting else [0j])
    truth = np.array([[fwhm_px, 0], [sky.half_flux_radius_px, 0], [eccentricity, 0]])
    found = table(result.measurement(), result.sensor.geometry).values()
    return (np.array(list(found)) - truth) / np.array([*truth[:2, 0], 1])[:, None]


def table(measurement, geometry):
    return {
        name: np.array([(getattr(cell, figure).value, getattr(cell, figure).sd) for figure in FIGURES])
        for name, cell in measurement.stars.by_cell(geometry).items()
    }


def aperture_radius_px(pixels, x_px, y_px, reach_px):
    """The half-flux radius within `reach_px`, over the mean of the ring beyond, on pixels cut in 25."""
    steps = np.arange(-(outer := int(reach_px) + 8), outer + 1)
    if not outer <= min(x_px, y_px, pixels.shape[1] - 1 - x_px, pixels.shape[0] - 1 - y_px):
        return np.nan
    light = np.kron(pixels[int(y_px) + steps[:, None], int(x_px) + steps], np.ones((5, 5))).ravel()
    fine = (np.arange(5 * len(steps)) - 2) / 5 - outer
    radii_px = np.hypot(fine - x_px % 1, fine[:, None] - y_px % 1).ravel()
    order = np.argsort(radii_px)[: np.sum(radii_px < reach_px)]
    within = np.cumsum(light[order] - light[radii_px >= reach_px].mean())
    return radii_px[order][np.argmax(within > within[-1] / 2)]


def main():
    board = Scoreboard(
        __file__,
        "Stars' sizes and shapes",
        "Drawn skies of 150 stars, 1.5 to 5 px wide, in mono and on a mosaic, read in nine cells. The real "
        "frames are a focus series from KStars and six night skies from the European Space Agency (tetra3).",
    )
    for case, seeds in (("one frame", range(100, 116)), ("four drifting frames", range(200, 208))):
        errors, sds = np.concatenate([drawn_errors(seed, case != "one frame") for seed in seeds]).T
        for name, error, sd in zip(FIGURES.values(), np.abs(errors), sds, strict=True):
            scale, unit = (1, "") if name == "eccentricity" else (100, "%")
            board.lower(f"{case}: {name}, mean error", scale * error.mean(), unit)
            board.higher(f"{case}: {name}, within two sd", np.mean(error <= 2 * sd), target=0.9)

    for number, theirs_px in enumerate(KSTARS_PX, 1):
        path = SHARED / f"data/real/fits/focus-{number}.fits"
        stars, pixels = mtflab.extract(path)[0].measurement().stars, read_frame(path).pixels
        ours_px = np.median(stars.half_flux_radius_px)
        plain_px = [
            aperture_radius_px(pixels, *at, 5 * ours_px) for at in zip(stars.x_px, stars.y_px, strict=True)
        ]
        case, ratio = f"focus series, frame {number}", np.nanmedian(stars.half_flux_radius_px / plain_px)
        board.record(f"{case}: half-flux radius", ours_px, "px", real=True)
        board.near(f"{case}: over that of aperture photometry", ratio, ideal=1, target=0.1, real=True)
        board.record(f"{case}: that of KStars", theirs_px, "px", real=True)

    paths, scores = sorted((SHARED / "data/stars").glob("*.tiff")), []
    for partners in itertools.combinations(paths[1:], 2):
        chosen = [paths[0], *partners]
        halves = map(measure, (chosen, [path for path in paths if path not in chosen]))
        one, other = (table(half, half.fields["mono"].geometry) for half in halves)
        scores += [
            (one[cell] - other[cell])[:, 0] / np.hypot(one[cell], other[cell])[:, 1]
            for cell in one.keys() & other.keys()
        ]
    for name, agrees in zip(FIGURES.values(), np.mean(np.abs(scores) <= 2, axis=0), strict=True):
        board.higher(f"halves of a night: {name}, within two sd", agrees, target=0.9, real=True)
    board.finish()


if __name__ == "__main__":
    main()
