"""Exported corrections, applied by lensfun itself."""

from dataclasses import replace

import cv2
import lensfunpy
import numpy as np
import pytest

import mtflab
from mtflab.results.aberrations import Aberrations, Curves, ProjectionFit, Quantity
from support.formats import exposed_frames
from support.lensfun import brightening, lenses_in, modifier
from support.made_up import make_measurement, make_result

HEIGHTS = np.linspace(0, 1, 21)


def curve(values, sd=0.01):
    return tuple(Quantity(value, sd) for value in values.tolist())


def with_curves(focal_length_mm=50.0, name="Prime", barrel=3.0, heights=HEIGHTS, **labels):
    def at(f_number, stops, sd, barrel):
        colours = {"red": curve(0.8 * heights**3), "blue": curve(-0.5 * heights)}
        curves = Curves(tuple(heights), curve(-barrel * heights**2, sd), curve(stops * heights**2), colours)
        return replace(make_measurement(f_number), traits=Aberrations(heights[-1], curves=curves))

    # Wide open, distortion is less sure, and here wrong.
    result = make_result(at(2.0, 1.5, 0.2, barrel + 0.3), at(8.0, 0.0, 0.01, barrel))
    identity = replace(result.identity, lens_model=name, focal_length_mm=focal_length_mm, **labels)
    return replace(result, identity=identity)


# Image height over focal length, against the field angle.
FISHEYES = {
    "equidistant": lambda angle: angle,
    "equisolid": lambda angle: 2 * np.sin(angle / 2),
    "stereographic": lambda angle: 2 * np.tan(angle / 2),
    "orthographic": np.sin,
}


def fisheye(name, is_named=True, reach=1.0):
    """It sees 58° into the corner, strays by 1% from its projection, and is marked 3% short.

    With the result come its image heights and the tangents of their field angles.
    """
    angles = np.linspace(0, np.radians(58), 2000)
    seen = FISHEYES[name](angles) * (1 + 0.01 * angles**2)
    focal_length, heights = 1 / seen[-1], reach * HEIGHTS
    pinhole = focal_length * np.interp(heights[1:], focal_length * seen, np.tan(angles))
    percent = curve(np.r_[0, 100 * (heights[1:] / pinhole - 1)])
    traits = Aberrations(
        reach,
        distortion_percent=percent[-1],
        curves=Curves(tuple(heights), percent),
        projection=ProjectionFit(name) if is_named else None,
    )
    result = make_result(replace(make_measurement(8.0), traits=traits))
    marked_mm = 0.97 * focal_length * result.sensor.geometry.corner_mm
    identity = replace(result.identity, lens_model="Fisheye", focal_length_mm=marked_mm)
    return replace(result, identity=identity), focal_length * seen, np.tan(angles)


def exported(results, folder):
    return lenses_in(*mtflab.export(results, folder / "lens.xml"))


def crookedness_px(image):
    """The farthest that a point lies from the best perspective view of a square lattice."""
    smooth = cv2.GaussianBlur(image, (0, 0), 2)
    count, labels = cv2.connectedComponents((smooth > 0.1 * smooth.max()).astype(np.uint8))
    weights, (rows, columns) = (smooth - 0.1 * smooth.max()).ravel(), np.indices(image.shape)
    sums = [np.bincount(labels.ravel(), weights * one.ravel(), count)[1:] for one in (columns, rows, rows**0)]
    places = np.column_stack(sums[:2]) / sums[2][:, None]
    places = places[np.all((places > 20) & (places < np.array(image.shape[::-1]) - 20), axis=1)]
    middle = places[np.linalg.norm(places - places.mean(axis=0), axis=1).argmin()]
    sites = np.rint((places - middle) / np.sort(np.linalg.norm(places - middle, axis=1))[2])[None]
    fitted = cv2.perspectiveTransform(sites, cv2.findHomography(sites, places[None])[0])[0]
    return np.linalg.norm(fitted - places, axis=1).max()


def test_lensfun_straightens_the_frames_that_were_measured(cli, tmp_path):
    sensor = {"width_px": 900, "height_px": 600, "pattern": "mono"}
    lens = {"distortion_percent": -2.5, "gaussian_blur_um": 4}
    (frame,) = exposed_frames(tmp_path / "frames", sensor=sensor, lens=lens, pose={"roll_deg": 0.8})
    mtflab.extract(frame.path, tmp_path / "result")
    ran = cli("export", tmp_path / "result", "--format", "lensfun", "--out", tmp_path / "lensfun")
    assert (ran.status, "distortion within 0.0" in ran.text) == (0, True)
    (found,) = lenses_in(tmp_path / "lensfun/mtflab.xml")
    sources = modifier(found, 900, 600, frame.shot.focal_length_mm, 2.8).apply_geometry_distortion()
    image = (frame.pixels - frame.black.mean()).astype(np.float32)
    assert crookedness_px(image) > 3
    assert crookedness_px(cv2.remap(image, sources, None, cv2.INTER_LANCZOS4)) < 0.2


def test_the_models_keep_lensfuns_conventions(tmp_path):
    result = with_curves()
    (lens,), geometry = exported(result, tmp_path), result.sensor.geometry
    size, corner_px = (geometry.width_px, geometry.height_px), geometry.corner_px
    assert lens.crop_factor == pytest.approx(21.633 / geometry.corner_mm, rel=1e-4)
    diagonal = tuple(np.linspace(0, side // 2 - 20, 15).astype(int) for side in size[::-1])
    ideal_px = np.hypot(*(np.array(diagonal[::-1]).T - geometry.centre_px).T)

    sources = modifier(lens, *size, 50, 8).apply_subpixel_geometry_distortion()[diagonal]
    red_px, green_px, blue_px = np.linalg.norm(sources - geometry.centre_px, axis=-1).T
    heights = green_px / corner_px
    straight_px = green_px / (1 - 0.03 * heights**2)
    np.testing.assert_allclose(straight_px * ideal_px[0] / straight_px[0], ideal_px, atol=0.3)
    # lensfun's own arithmetic scatters by 0.03 px.
    np.testing.assert_allclose(
        [red_px - green_px, blue_px - green_px], [0.8 * heights**3, -0.5 * heights], atol=0.05
    )

    # Without any loss of light, barrel distortion alone would leave the corners brighter.
    heights = ideal_px / corner_px
    for f_number, stops, barrel in ((2, 1.5, 0.033), (8, 0, 0.03)):
        stretch = 1 - barrel * heights**2
        light = 2 ** (-stops * heights**2) * (1 + barrel * heights**2) / stretch**3
        np.testing.assert_allclose(brightening(lens, *size, 50, f_number)[diagonal] * light, 1, atol=0.01)


@pytest.mark.parametrize(
    ("name", "kind"), list(zip(FISHEYES, ("", "_EQUISOLID", "_STEREOGRAPHIC", "_ORTHOGRAPHIC"), strict=True))
)
def test_a_fisheye_has_its_type_and_is_straightened(name, kind, tmp_path):
    result, heights, tangents = fisheye(name)
    (lens,), geometry = exported(result, tmp_path), result.sensor.geometry
    assert lens.type == lensfunpy.LensType[f"FISHEYE{kind}"]
    size, focal_length_mm = (geometry.width_px, geometry.height_px), result.identity.focal_length_mm
    row, centre_px = size[1] // 8, np.array(geometry.centre_px)
    sources = modifier(lens, *size, focal_length_mm, 8).apply_geometry_distortion(0, row, size[0], 1)[0]
    shown_px = np.hypot(np.arange(size[0]) - centre_px[0], row - centre_px[1])
    seen = np.interp(np.linalg.norm(sources - centre_px, axis=1) / geometry.corner_px, heights, tangents)
    np.testing.assert_allclose(seen * (seen @ shown_px) / (seen @ seen), shown_px, atol=1e-4 * size[0])


def test_a_camera_finds_the_lens_by_its_name(tmp_path):
    result = with_curves(name="EF50mm f/1.8 STM")
    full_frame = replace(result, sensor=replace(result.sensor, pitch_um=36e3 / result.sensor.width_px))
    paths = list(map(str, mtflab.export(full_frame, tmp_path / "a.xml")))
    database = lensfunpy.Database(paths=paths, load_common=False)
    camera = database.find_cameras("Canon", "Canon EOS 5DS R")[0]
    assert "mtflab" in [lens.maker for lens in database.find_lenses(camera, None, "EF50mm f/1.8 STM")]


def test_a_zoom_is_one_lens_and_its_name_stays_text(tmp_path):
    name = 'Zoom 24-70mm <"Ö"> & co'
    (path,) = mtflab.export(
        [with_curves(70, name, -1), with_curves(24, name), with_curves()], tmp_path / "a.xml"
    )
    assert sorted(lens.model for lens in lenses_in(path)) == ["Prime", name]
    zoom = next(lens for lens in lenses_in(path) if lens.model == name)
    assert (zoom.min_focal, zoom.max_focal, len(zoom.calib_distortion), len(zoom.calib_vignetting)) == (
        24,
        70,
        2,
        4,
    )


@pytest.mark.parametrize(
    ("results", "cause"),
    [
        ([with_curves(lens_id="A"), with_curves(lens_id="B")], "Export one of them"),
        ([with_curves(None)], "--focal-length"),
        ([with_curves(name=None, lens_id=None)], "--lens-model"),
        ([fisheye("equisolid", reach=0.8)[0]], "equisolid projection, and its points end 80%"),
        ([fisheye("equisolid", is_named=False)[0]], "must be told its projection"),
        ([with_curves(heights=0.7 * HEIGHTS)], "reach the corner"),
        ([with_curves(), make_result(make_measurement(2.0))], "reach the corner"),
    ],
)
def test_what_lensfun_would_misapply_is_refused(results, cause, tmp_path):
    with pytest.raises(mtflab.InputError, match=cause):
        exported(results, tmp_path)
    assert not list(tmp_path.iterdir())
