import csv
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
import tifffile

from mtflab import jobs
from mtflab.core.doubts import Code
from mtflab.core.lens import Lens
from mtflab.estimation import measurement
from mtflab.estimation.advice import training_set_note
from mtflab.estimation.haze import shadow_light
from mtflab.estimation.model import Model, TrainedLens, load_model
from mtflab.jobs.output.publishing import publish
from mtflab.optics.imager import Imager
from mtflab.optics.joshi import joshi_image
from mtflab.optics.sensor import SensorModel
from mtflab.results.mtf import Flag
from mtflab.results.result import Identity
from mtflab.training.scenes import dead_leaves_scene
from support.made_up import make_measurement, make_result
from support.photographs import Camera, defocused, score

SENSOR = SensorModel(width_px=768, height_px=576)
# Meridional lines go out of focus towards the corners, and sagittal ones stay in focus.
IMAGER = Imager(Lens(field_curvature_um=50, astigmatism_um=100, gaussian_blur_um=2.5), SENSOR, 2.8)
CAMERA = Camera(IMAGER)
PINHOLES = 5 * np.outer(np.arange(576) % 60 == 30, np.arange(768) % 60 == 30).astype(np.float32)


@pytest.fixture(scope="module")
def images():
    planes = (dead_leaves_scene(np.random.default_rng(seed)).plane for seed in range(60))
    busy = (plane for plane in planes if np.mean(np.abs(np.diff(plane)) > 0.03) > 0.04)
    return [CAMERA.image(next(busy)[:576]) for _ in range(3)]


@pytest.fixture(scope="module")
def photos(images, tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    return [CAMERA.write(folder / f"{index}.dng", image, rng) for index, image in enumerate(images)]


@pytest.fixture(scope="module")
def result(photos, tmp_path_factory):
    return jobs.estimate(photos, tmp_path_factory.mktemp("out"))[0]


@pytest.fixture
def shoot(tmp_path):
    def write(name, image, camera=CAMERA, **shot):
        return camera.write(tmp_path / "in" / name, image, np.random.default_rng(len(name)), **shot)

    return write


def green(result):
    return result.measurements[0].fields["green"]


@pytest.mark.parametrize("fault", [None, "may-be-defocused", "may-be-shaken"])
def test_the_cnn_doubts_a_fault_that_every_scene_shares(images, shoot, tmp_path, fault):
    """So many scenes agree that only the look of the blur can tell."""
    streak = np.eye(9, dtype=np.float32) / 9
    spoil = {
        None: lambda image: image,
        "may-be-defocused": lambda image: defocused(image, 3),
        "may-be-shaken": lambda image: cv2.filter2D(image, -1, streak),
    }[fault]
    (found,) = jobs.estimate(
        [shoot(f"{at}.dng", spoil(one)) for at, one in enumerate(images)], tmp_path / "o"
    )
    codes = {doubt.code for doubt in found.measurements[0].doubts} & {"may-be-defocused", "may-be-shaken"}
    assert fault in codes if fault else not codes
    assert green(found).one_sided == bool(fault)


def test_reads_an_astigmatic_lens_in_the_right_directions(result):
    found = score(result, IMAGER)
    assert found.reported > 0.9
    assert found.mean_absolute < 0.05
    assert found.within_two_sd > 0.8
    sagittal, meridional = green(result).at([100, 668, 100, 668], [90, 90, 486, 486], [40]).value[..., 0].T
    assert (sagittal > meridional + 0.15).all()
    assert "best focus seen" in result.notes[0]


def test_no_estimate_passes_the_diffraction_limit(images, result, shoot, cli, tmp_path):
    """The lens's centre has 0.72 at 40 lp/mm. At f/15 diffraction leaves 0.67, and at f/45 0.14."""

    def marked(f_number):
        return [shoot(f"{f_number}/{at}.dng", one, f_number=f_number) for at, one in enumerate(images)]

    (held,) = jobs.estimate(marked(15), tmp_path / "held")
    before, after = (np.nanmax(green(one).on_grid([40]).value) for one in (result, held))
    assert after == pytest.approx(0.67, abs=0.005)
    assert before > after + 0.02
    refused = cli("estimate", *marked(45), "--out", tmp_path / "refused")
    assert (refused.status, "diffraction" in refused.text) == (2, True)


def test_neither_order_nor_the_orientation_tag_matters(images, photos, result, tmp_path):
    portrait = CAMERA.write(tmp_path / "portrait.dng", images[0], np.random.default_rng(0), orientation=6)
    (again,) = jobs.estimate([*photos[:0:-1], portrait], tmp_path / "out")
    np.testing.assert_allclose(green(again).value, green(result).value, atol=1e-4)


def test_out_of_focus_and_shaken_photographs_are_left_out(images, photos, result, shoot, tmp_path):
    soft = shoot("soft.dng", defocused(images[0][::-1, ::-1], 4))
    shaken = shoot("shaken.dng", cv2.blur(images[1][::-1, ::-1], (7, 1)))
    (pooled,) = jobs.estimate([*photos, soft, shaken], tmp_path / "out")
    reasons = [frame.left_out_because for frame in pooled.measurements[0].frames]
    assert reasons[:3] == [None] * 3
    assert "out of focus" in reasons[3]
    assert "shaken" in reasons[4]
    np.testing.assert_allclose(green(pooled).value, green(result).value, atol=1e-4)


def test_sky_gives_no_number_and_advice(images, shoot, cli, tmp_path):
    shade = np.clip((np.arange(576, dtype=np.float32)[:, None] - 290) / 40, 0, 1)
    photo = shoot("sky.dng", images[0] * shade + 0.5 * (1 - shade))
    ran = cli("estimate", photo, "--out", tmp_path / "out", "--scene", "distant")
    assert ran.status == 0
    assert "top left, top, top right" in " ".join(ran.text.split())
    assert "best focus seen" not in ran.text
    with (tmp_path / "out" / "mtf.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert not any(row["sagittal"] or row["meridional"] for row in rows if float(row["y_px"]) < 100)
    assert np.mean([bool(row["sagittal"]) for row in rows if float(row["y_px"]) > 400]) > 0.8
    samples = jobs.load(tmp_path / "out").measurements[0].samples["green"]
    assert (samples.flags[samples.y_px < 200] == Flag.FEATURELESS).all()


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda image: image * 0 + 0.3, "without detail"),
        (lambda image: image * 0, "without detail"),
        (lambda image: image * 30, "clipped"),
        (lambda image: defocused(image, 8), "in focus"),
        (lambda image: defocused(image, 11), "in focus"),
        (lambda image: 0.002 + 0.6 * (np.random.default_rng(0).random(image.shape) < 5e-4), "hot pixels"),
        (lambda image: cv2.GaussianBlur(PINHOLES, (0, 0), 1.2), "mtflab extract"),
    ],
)
def test_photographs_that_say_nothing_are_refused(images, shoot, cli, tmp_path, change, reason):
    ran = cli("estimate", shoot("bad.dng", change(images[0])), "--out", tmp_path / "out")
    assert (ran.status, reason in " ".join(ran.text.split())) == (2, True), ran.text
    assert not (tmp_path / "out").exists()


def test_haze_or_an_unstated_black_level_is_not_read_as_blur(images, tmp_path):
    pixels, found = SENSOR.read_out(images[0], 100, np.random.default_rng(0), 0.7), []
    for offset in (0, 4000):
        tifffile.imwrite(tmp_path / "one.tif", pixels + offset)
        (one,) = jobs.estimate(tmp_path / "one.tif", tmp_path / f"out{offset}", pixel_pitch=4)
        found.append(one.measurements[0].samples["mono"].value)
    assert np.nanmax(np.abs(found[1] - found[0])) < 1e-3


@pytest.mark.parametrize(("grain_px", "haze"), [(2, 0.0), (200, 0.3)])
def test_only_light_that_no_halo_could_bring_is_haze(grain_px, haze):
    grains = np.random.default_rng(0).integers(2, size=(1200 // grain_px,) * 2).astype(np.float32)
    image = cv2.resize(grains, (1200, 1200), interpolation=cv2.INTER_NEAREST)
    veiled = 0.55 * image + 0.45 * cv2.GaussianBlur(image, (0, 0), 10) + haze
    left_in = 0.5 / 9  # a tenth of the mean
    found = shadow_light(veiled[::4, ::4], 4, 1.4)
    assert found.haze == pytest.approx(max(haze - left_in, 0), abs=0.02)
    assert found.possible_halo == pytest.approx(0 if haze else 0.45 - 0.1, abs=0.07)


def test_an_even_texture_widens_the_sd_and_blanks_no_more(shoot, tmp_path, monkeypatch):
    """Grey grains through a sharp lens look like black ones through a very wide halo."""
    grains = np.random.default_rng(0).random((96, 128), np.float32) > 0.5
    image = CAMERA.image(cv2.resize(0.3 + 0.7 * grains, (768, 576), interpolation=cv2.INTER_NEAREST))
    photo = shoot("one.dng", image, f_number=1.4)
    doubted = green(jobs.estimate(photo, tmp_path / "doubted")[0]).on_grid(30)
    monkeypatch.setattr("mtflab.estimation.measurement.hidden_halo_sd", lambda *_: 0)
    plain = green(jobs.estimate(photo, tmp_path / "plain")[0]).on_grid(30)
    np.testing.assert_array_equal(doubted.value, plain.value)
    assert np.nanmedian(doubted.sd**2 - plain.sd**2) > 0.08**2


def test_hand_held_repeats_count_as_one_scene(images, result, shoot, tmp_path):
    repeats = [
        shoot(f"{shift}.dng", np.roll(images[0], shift, (0, 1)) / (1 + shift / 40)) for shift in (0, 20, 40)
    ]
    (found,) = jobs.estimate(repeats, tmp_path / "out")
    assert any("3 photographs of 1 scene." in note for note in found.measurements[0].notes)
    assert any("3 photographs." in note for note in result.measurements[0].notes)


def test_a_mosaic_saved_as_grey_is_refused(images, cli, tmp_path):
    colours = SENSOR.mosaic(images[0][..., None] * np.array([0.5, 1, 0.7], np.float32))
    tifffile.imwrite(tmp_path / "grey.tif", SENSOR.read_out(colours, 100, np.random.default_rng(0), 0.7))
    ran = cli("estimate", tmp_path / "grey.tif", "--pixel-pitch", 4, "--out", tmp_path / "out")
    assert (ran.status, "mosaic" in ran.text) == (2, True)


@pytest.mark.parametrize(("pattern", "channels"), [("GBRG", ["red", "green", "blue"]), ("mono", None)])
def test_other_channels_read_their_own_pixels(images, shoot, tmp_path, pattern, channels):
    sensor, image = replace(SENSOR, pattern=pattern), images[0]
    if channels:
        image = sensor.mosaic(np.dstack([cv2.GaussianBlur(image, (0, 0), 2), image, image]))
    photo = shoot("one.dng", image, Camera(replace(IMAGER, sensor=sensor)))
    fields = jobs.estimate(photo, tmp_path / "out", channels=channels)[0].measurements[0].fields
    assert list(fields) == (channels or ["mono"])
    truth = IMAGER.mtf(384, 288, [20]).mean()
    for channel, field in fields.items():
        extra = np.exp(-2 * (np.pi * 2 * 20 * 0.00414) ** 2) if channel == "red" else 1
        assert field.at(384, 288, [20]).value.mean() == pytest.approx(truth * extra, abs=0.1)


def test_a_mixed_folder_is_listed_and_split(images, shoot, cli, tmp_path):
    first = shoot("a.dng", images[0])
    shoot("b.dng", images[1], focal_length_mm=52)
    shoot("c.dng", images[2], focal_length_mm=52, f_number=8)
    cv2.imwrite(str(first.with_suffix(".jpg")), np.zeros((8, 8), np.uint8))
    first.with_suffix(".xmp").write_text("<x/>")
    ran = cli("estimate", first.parent, "--out", tmp_path / "split")
    assert ran.text.index("at 52 mm") < ran.text.index("Reading the photographs")
    assert len(list((tmp_path / "split").glob("*/mtf.csv"))) == 2
    (pooled,) = jobs.estimate(first.parent, tmp_path / "pooled", focal_tolerance=0.05)
    assert [(one.f_number, len(one.frames)) for one in pooled.measurements] == [(2.8, 2), (8, 1)]
    refused = cli("estimate", first.with_suffix(".jpg"), "--out", tmp_path / "jpeg")
    assert (refused.status, "sharpening" in refused.text) == (2, True)


def test_another_cameras_lone_photograph_is_not_passed_over(images, shoot, cli, tmp_path):
    shoot("a.dng", images[0])
    sky = shoot("b.dng", images[0] * 0 + 0.3, model="Other")
    ran = cli("estimate", sky.parent, "--out", tmp_path / "out")
    assert (ran.status, "there is none for" in " ".join(ran.text.split())) == (1, True)


def test_a_damaged_photograph_does_not_stop_the_others(photos, tmp_path):
    folder = shutil.copytree(photos[0].parent, tmp_path / "in")
    (folder / "1.dng").write_bytes(photos[1].read_bytes()[:200_000])
    (found,) = jobs.estimate(folder, tmp_path / "out")
    assert [frame.name for frame in found.measurements[0].frames] == ["0.dng", "2.dng"]
    assert any("1.dng" in note for note in found.notes)


def test_a_reference_is_shown_beside_the_estimate(photos, cli, tmp_path):
    publish(make_result(make_measurement(2.8)), tmp_path / "bench")
    ran = cli("estimate", photos[0], "--reference", tmp_path / "bench", "--out", tmp_path / "out")
    assert "against the reference" in ran.text
    assert "This lens was not in the model's training set." in jobs.load(tmp_path / "out").notes
    refused = cli("estimate", photos[0], "--reference", tmp_path / "bench", "--out", tmp_path / "bench")
    assert refused.status == 2
    assert jobs.load(tmp_path / "bench").provenance.method == "psf"


@pytest.mark.parametrize(
    ("identity", "words"),
    [
        (Identity(lens_id="L-1"), "This lens was in"),
        (Identity(lens_model="50mm", lens_serial="7"), "This lens was in"),
        (Identity(lens_model="50mm", lens_serial="8"), "A lens of this type"),
        (Identity(), "was not in"),
    ],
)
def test_says_whether_the_lens_was_trained_on(identity, words):
    shipped, lenses = load_model(), (TrainedLens(lens_id="L-1", lens_model="50mm", lens_serial="7"),)
    model = Model("tuned", shipped.description.model_copy(update={"trained_lenses": lenses}), shipped.parts)
    assert words in training_set_note(model, [identity])


@pytest.mark.parametrize(
    "arguments",
    [("--scene", "near"), ("--channels", "mono"), ("--model", "absent"), ("--focal-tolerance", "-1")],
)
def test_bad_options_are_refused(photos, cli, tmp_path, arguments):
    assert cli("estimate", photos[0], "--out", tmp_path / "out", *arguments).status == 2


def test_the_out_of_focus_frame_of_a_real_camera_is_left_out(shared, tmp_path):
    paths = sorted((shared / "data/raw/bayer").glob("canon_s40_010[145].crw"))
    frames = jobs.estimate(paths, tmp_path / "all", pixel_pitch=3.2)[0].measurements[0].frames
    assert frames[0].left_out_because is None
    assert "out of focus" in frames[2].left_out_because
    (alone,) = jobs.estimate(paths[1], tmp_path / "alone", pixel_pitch=3.2)
    assert "probably out of focus" in alone.warnings[0]


@pytest.fixture(scope="module")
def pattern_image():
    return Camera(IMAGER, oversampling=2).image(0.05 + 0.85 * joshi_image(2 * 576, 2 * 768, 200, 9))


def test_the_pattern_is_read_by_its_own_model(pattern_image, shoot, tmp_path):
    (found,) = jobs.estimate(shoot("pattern.dng", pattern_image), tmp_path / "out")
    assert found.provenance.settings["model"] == "pattern"
    assert score(found, IMAGER).mean_absolute < 0.025


def test_the_pattern_model_reads_nothing_beside_the_pattern(pattern_image, images, shoot, cli, tmp_path):
    half = np.hstack([pattern_image[:, :384], images[0][:, 384:]])
    (found,) = jobs.estimate(shoot("half.dng", half), tmp_path / "out")
    samples = found.measurements[0].samples["green"]
    assert samples.flags[samples.x_px > 360].all()
    assert Flag.OFF_PATTERN in samples.flags
    assert (samples.flags[samples.x_px < 250] == 0).all()
    assert np.isnan(green(found).at(700, 288, [20]).value).all()
    refused = cli("estimate", shoot("leaves.dng", images[0]), "--model", "pattern", "--out", tmp_path / "no")
    assert (refused.status, "off the Joshi pattern" in " ".join(refused.text.split())) == (2, True)


@pytest.mark.parametrize("name", ["a.dng", "z.dng"])
def test_one_ordinary_photograph_keeps_the_default_model(pattern_image, images, shoot, tmp_path, name):
    (found,) = jobs.estimate([shoot(name, pattern_image), shoot("m.dng", images[0])], tmp_path / "out")
    assert found.provenance.settings["model"] == "default"
    assert [frame.left_out_because for frame in found.measurements[0].frames] == [None, None]


@pytest.mark.parametrize("name", ["a.dng", "z.dng"])
def test_a_stray_photograph_keeps_the_pattern_model(pattern_image, images, shoot, tmp_path, name):
    paths = [shoot("m.dng", pattern_image), shoot("nn.dng", pattern_image), shoot(name, images[0])]
    (found,) = jobs.estimate(sorted(paths), tmp_path / "out")
    assert found.provenance.settings["model"] == "pattern"
    assert [frame.name for frame in found.measurements[0].frames if frame.left_out_because] == [name]


def test_filtered_photographs_are_a_lower_bound_or_refused(images, result, cli, tmp_path):
    shade = np.clip((np.arange(576, dtype=np.float32)[:, None] - 250) / 40, 0, 1)
    pixels = SENSOR.read_out(images[0] * shade + 0.3 * (1 - shade), 400, np.random.default_rng(0), 0.5)
    smooth = cv2.GaussianBlur(pixels.astype(np.float32), (0, 0), 0.8)
    for name, image in {"smooth": smooth, "sharp": pixels + 1.5 * (pixels - smooth)}.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", np.rint(image).clip(0).astype(np.uint16))
    (found,) = jobs.estimate(tmp_path / "smooth.tif", pixel_pitch=4)[0].measurements
    assert Code.SMOOTHED_NOISE in [doubt.code for doubt in found.doubts]
    assert (found.fields["mono"].one_sided, green(result).one_sided) == (True, False)
    ran = cli("estimate", tmp_path / "sharp.tif", "--pixel-pitch", 4, "--out", tmp_path / "out")
    assert (ran.status, "is sharpened" in " ".join(ran.text.split())) == (2, True)


def test_one_soft_scene_gives_lower_bounds_and_several_give_the_lens(images, shoot, tmp_path):
    soft = [shoot(f"{at}.dng", cv2.GaussianBlur(one, (0, 0), 1.2)) for at, one in enumerate(images)]
    one, several = (jobs.estimate(some, tmp_path / str(len(some)))[0] for some in (soft[:1], soft))
    assert green(one).one_sided
    assert Code.SOFT_IN_FEW_SCENES not in [doubt.code for doubt in several.measurements[0].doubts]


def test_scenes_with_depth_give_lower_bounds_that_reach_the_lens(images, result, shoot, tmp_path):
    """A third of each scene is in focus, and another third in each."""
    thirds = np.add.outer(np.arange(576) // 192, np.arange(768) // 256)
    deep = [
        shoot(f"{at}.dng", np.where((thirds + at) % 3, defocused(one, 2), one))
        for at, one in enumerate(images)
    ]
    (found,) = jobs.estimate(deep, tmp_path / "out")
    assert Code.UNEVEN_FOCUS in [doubt.code for doubt in found.measurements[0].doubts]
    assert green(found).one_sided
    assert score(found, IMAGER).within_two_sd > 0.9
    assert not result.measurements[0].doubts


def test_edges_that_disagree_widen_the_sd(shoot, tmp_path, monkeypatch):
    y, x = np.mgrid[:576, :768] / 90
    squares = 0.15 + 0.5 * ((np.floor(x + 0.1 * y) + np.floor(y - 0.1 * x)) % 2).astype(np.float32)
    photo = shoot("squares.dng", CAMERA.image(cv2.GaussianBlur(squares, (0, 0), 0.5)))
    plain = green(jobs.estimate(photo, tmp_path / "plain")[0])

    def too_high(*arguments):
        fit, samples = fit_channel(*arguments)
        return replace(fit, value=np.minimum(fit.value + 0.22, 1)), samples

    fit_channel = measurement._fit_channel
    monkeypatch.setattr(measurement, "_fit_channel", too_high)
    misread = green(jobs.estimate(photo, tmp_path / "misread")[0])
    before, after = (np.nanmedian(field.on_grid([30]).sd) for field in (plain, misread))
    assert before + 0.01 < after
