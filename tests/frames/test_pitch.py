import csv

import pytest

from mtflab.core.builtin import data_folder
from mtflab.core.errors import InputError
from mtflab.frames.decode import read_info
from mtflab.frames.exif import Exif, FocalPlane
from mtflab.frames.frame import Sensor, Shot
from mtflab.frames.pitch import read_sensor_table, with_pitch
from tests.frames.samples import write_dng


def pitch(make, model, width, height, pattern="RGGB", claim=(), given=None):
    sensor = with_pitch(Sensor(width, height, pattern), Exif(Shot(make, model), FocalPlane(*claim)), given)
    return sensor.pitch_um, sensor.pitch_source


@pytest.mark.parametrize(
    ("camera", "expected"),
    [
        (("Canon", "Canon EOS 5DS R", 8736, 5856), 4.14),
        (("Canon", "Canon EOS R6", 3428, 2280), 6.56),  # 1.6x crop
        (("NIKON CORPORATION", "NIKON Z 7_2", 8288, 5520), 4.35),
        (("NIKON CORPORATION", "NIKON D850", 5408, 3600), 4.35),  # DX crop
        (("NIKON CORPORATION", "NIKON D850", 5520, 5520), 4.35),  # square
        (("SONY", "ILCE-7RM4", 6272, 4180), 3.76),  # APS-C crop
        (("OM Digital Solutions", "OM-1", 5220, 3912), 3.36),
        (("RICOH IMAGING COMPANY, LTD.", "PENTAX K-1", 7392, 4950), 4.88),
        (("PENTAX", "PENTAX K-5", 4950, 3284), 4.81),
    ],
)
def test_the_table_holds_for_whole_sensors_and_crop_modes(camera, expected):
    assert pitch(*camera, claim=(9, 9)) == (expected, "sensor table")


@pytest.mark.parametrize(
    "camera",
    [
        ("NIKON CORPORATION", "NIKON D850", 6192, 4128),  # medium
        ("NIKON CORPORATION", "NIKON D850", 4128, 2752),  # small
        ("NIKON CORPORATION", "NIKON D850", 5152, 3432),  # medium, of the 1.2x crop
        ("SONY", "ILCE-7RM5", 6240, 4160, "RGB"),  # medium, of just the size of the APS-C crop
        ("SONY", "ILCE-7RM4", 19008, 12672),  # pixel shift
        ("Canon", "Canon EOS 5D Mark IV", 5040, 3360),
    ],
)
def test_a_resized_frame_with_the_sensors_own_pitch_in_its_exif_has_none(camera):
    assert pitch(*camera, claim=(4.35, 4.35)) == (None, None)


def test_a_resized_frame_has_the_pitch_of_exif_that_spans_the_sensor():
    assert pitch("NIKON CORPORATION", "NIKON D850", 4128, 2752, claim=(8.7, 8.7)) == (8.7, "EXIF")


@pytest.mark.parametrize(
    ("claim", "trusted"),
    [
        ((6, 6), True),
        ((6, 6, 5984, 1), True),
        ((352.8, 352.8), False),  # 72 dpi
        ((6, 6.6), False),
        ((6, 6, 3000), False),  # refers to another size
        ((6, 6, 0, 1.5), False),  # contradicts the 35 mm equivalent
        ((30, 30), False),  # a sensor 18 cm wide
    ],
)
def test_exif_is_used_only_if_it_holds_together(claim, trusted):
    assert pitch("Maker", "Model", 6000, 4000, claim=claim) == ((6, "EXIF") if trusted else (None, None))


def test_the_option_comes_first_and_is_checked(tmp_path):
    assert pitch("Canon", "Canon EOS 5DS R", 8736, 5856, given=5) == (5, "--pixel-pitch")
    for wrong in (0, -4, 0.00414, 4140, float("nan")):
        with pytest.raises(InputError, match="in µm"):
            read_info(write_dng(tmp_path / "a.dng"), wrong)


def test_every_body_in_the_table_is_found_as_itself():
    with (data_folder("calibration") / "sensors.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            size = int(row["width_px"]), int(row["height_px"])
            for model in row["models"].split("|"):
                found, _ = pitch(row["makes"].split("|")[0], model, *size)
                assert found * size[0] / 1000 == pytest.approx(float(row["width_mm"]), rel=0.002), model


HEADING = "makes,models,width_mm,width_px,height_px,crop_widths_mm\r\n"


def test_the_sensor_table_as_a_spreadsheet_saves_it(tmp_path):
    (table := tmp_path / "a.csv").write_text(f"\ufeff{HEADING},,,,,\r\n Acme , One | Two, 36,6000,4000\r\n")
    pitches = {key: body.pitch_um for key, body in read_sensor_table(table).items()}
    assert pitches == {("acme", "one"): 6, ("acme", "two"): 6}


@pytest.mark.parametrize(
    ("text", "line"),
    [(HEADING.replace(",", ";"), 1), (f"{HEADING}A,B,35,9,6000,4000", 2), (f"{HEADING}A,B,24,4000,6000,", 2)],
)
def test_a_doubtful_line_of_the_sensor_table_is_named(tmp_path, text, line):
    (table := tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=f"line {line}"):
        read_sensor_table(table)
