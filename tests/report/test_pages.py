import base64
import dataclasses
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mtflab.core.doubts import Code, Doubt
from mtflab.report import charts, maps
from mtflab.report.mosaic import pooled_psf
from mtflab.report.pages import focus_page, index_page, result_page
from mtflab.report.svg import Axis
from mtflab.results.mtf import MtfSamples
from mtflab.results.result import FocusCurve, FrameUse, Identity, Measurement, Provenance
from support.made_up import GEOMETRY, SENSOR, make_field, make_measurement, make_result, true_mtf

MARKUP = '<script>alert("{{ 7*7 }}")</script>'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data + " "

    def values(self, tag, attribute):
        return [attributes[attribute] for name, attributes in self.tags if name == tag]


def points(element):
    return np.array(re.findall(r"-?\d+\.\d", element.get("d")), float).reshape(-1, 2)


def test_a_report_has_every_section_and_statement_and_needs_no_other_file():
    apertures = [
        make_measurement(2.8, ("red", "green")),
        make_measurement(4),
        make_measurement(focus_steps=4),
    ]
    page = Page(
        result_page(
            make_result(
                *apertures, reference=make_result(), doubts=(Doubt(Code.FOCUS_CREPT, {"mtf": -0.05}),)
            )
        )
    )
    assert " ".join(page.values("section", "id")) == (
        "chart diagnosis reference apertures frequency maps psfs focus evidence meaning settings"
    )
    switches = ["s0", "s1", "c0", "c1", "stretched", "common"]
    assert page.values("label", "for") == page.values("input", "id") == switches
    for expected in (
        "lens times sensor",
        "2.55 m from the sensor (source: rangefinder)",
        "half the pinhole spacing (200 px, or 1.20 mm",
        "6 µm (source: the pixel pitch setting)",
        "Simulated",
        "the focus has crept.",
        "0.600 / 0.594 ±0.010",
        "Saturated: 2",
        "b.dng",
        "shaken",
        "Steps from nominal focus",
        "protocol apertures open, 2.8 iso 100",
    ):
        assert expected in page.text
    assert all(source.startswith("data:") for source in page.values("img", "src"))
    assert all(link.startswith("#") for link in page.values("a", "href"))


def test_a_real_camera_is_not_called_simulated():
    page = Page(result_page(make_result(identity=Identity(camera_make="Canon", camera_model="Canon EOS R5"))))
    assert "Camera Canon EOS R5" in page.text
    assert "Simulated" not in page.text


def test_users_text_stays_text():
    measurement = dataclasses.replace(
        make_measurement(notes=(MARKUP,)), frames=(FrameUse(MARKUP, 1, MARKUP),)
    )
    hostile = {
        "identity": Identity(MARKUP, MARKUP, MARKUP, 50, MARKUP, MARKUP, MARKUP),
        "provenance": Provenance(
            MARKUP, MARKUP, MARKUP, MARKUP + "\udcff", MARKUP, 1, MARKUP, {MARKUP: MARKUP}
        ),
        "focus_curves": (FocusCurve(MARKUP, None, (0,), (1,)),),
        "notes": (MARKUP,),
    }
    result = make_result(measurement, reference=make_result(**hostile), **hostile)
    curve = hostile["focus_curves"][0]
    for html in (result_page(result), index_page([result], [MARKUP]), focus_page(curve, MARKUP, MARKUP)):
        assert b"<script" not in html.encode()
        assert MARKUP in Page(html).text


def test_a_result_with_no_evidence_shows_no_number():
    field = make_field()
    unknown = dataclasses.replace(field, value=field.value * np.nan)
    none = np.zeros(0, int)
    samples = MtfSamples(none, none, np.array([10.0]), np.zeros((0, 2, 1)), np.zeros((0, 2, 1)), none)
    result = make_result(
        Measurement(2.8, {"green": unknown}, {"green": samples}),
        Measurement(None, {}, {}, notes=("Shoot more detail.",)),
        focus_curves=(FocusCurve("mtf", None, (), ()),),
        reference=make_result(),
    )
    html = result_page(result)
    assert not re.search(r"[ >\"M]nan\b", html)
    for expected in ("Not measured here", "– / –", "Shoot more detail."):
        assert expected in Page(html).text


def test_the_chart_draws_sagittal_solid_and_meridional_dashed_at_their_values():
    svg = ElementTree.fromstring(charts.data_sheet(make_field(), [30], "top right", "half"))
    frame = svg.find("rect")
    width, height = float(frame.get("width")), float(frame.get("height"))
    for direction, style in enumerate(("line", "line dashed")):
        across, down = points(svg.find(f"path[@class='{style}']")).T
        truth = true_mtf(*GEOMETRY.cartesian(across / width * GEOMETRY.corner_mm, 33.5), 30)
        np.testing.assert_allclose(1 - down / height, truth[:, direction], atol=0.003)
    band = points(svg.find("g/path[@class='band']"))
    assert (band[-1, 1] - band[0, 1]) / height == pytest.approx(4 * 0.005, abs=0.001)


def test_an_average_that_lacks_a_corner_is_shaded():
    svg = ElementTree.fromstring(charts.data_sheet(make_field(), [30], None, "half"))
    shaded_mm = (
        points(svg.find("g/path[@class='band']"))[:, 0]
        / float(svg.find("rect").get("width"))
        * GEOMETRY.corner_mm
    )
    assert (shaded_mm.min(), shaded_mm.max()) == pytest.approx((18, 21), abs=0.7)


def test_maps_lie_as_the_sensor_does():
    address = maps.field_maps(make_field(), [40])[0].images[1]
    image = cv2.imdecode(np.frombuffer(base64.b64decode(address.partition(",")[2]), np.uint8), -1)
    green, opacity = image[..., 1], image[..., 3]
    assert np.unravel_index(np.argmin(np.where(opacity, green, 255)), green.shape) == (0, 36)
    assert not opacity[-1, 0]


def test_rejected_samples_are_drawn_where_they_lie():
    samples = make_measurement().samples["green"]
    found = {one.heading: one for one in maps.sample_maps(samples, GEOMETRY)}
    assert {heading: one.count for heading, one in found.items()} == {
        "Used": 147,
        "Saturated": 2,
        "Faint": 1,
        "Cut": 1,
    }
    assert f'd="M{samples.x_px[17] / 10:.0f} {samples.y_px[17] / 10:.0f}h0"' in found["Faint"].picture


def test_a_mosaic_tile_is_centred_and_points_the_right_way():
    psfs = make_measurement(softness=2).psfs
    top_right = np.argsort(np.hypot(psfs.x_px - 6000, psfs.y_px))[:4]
    tile = pooled_psf(psfs, top_right, SENSOR, "green", np.arange(-10, 10.1, 0.5))
    moments = cv2.moments(tile)
    assert np.array([moments["m10"], moments["m01"]]) / moments["m00"] == pytest.approx([20, 20], abs=0.3)
    # Stretched along the radius, which rises to the right.
    assert moments["mu11"] < -0.1 * moments["mu20"]


@given(st.floats(-1e4, 1e4), st.floats(1e-2, 1e4))
def test_ticks_are_few_and_say_what_they_are(start, span):
    ticks = Axis("", start, start + span).ticks(8)
    assert 3 <= len(ticks) <= 9
    for value, name in ticks:
        assert float(name.replace("−", "-")) == pytest.approx(value, abs=1e-9)


@pytest.mark.parametrize("one_sided", [False, True])
def test_a_lower_bound_has_no_upper_margin(one_sided):
    field = dataclasses.replace(make_field(), one_sided=one_sided)
    page = Page(result_page(make_result(dataclasses.replace(make_measurement(), fields={"green": field}))))
    assert ("it is a lower bound" in page.text, ", +?" in page.text) == (one_sided, one_sided)
    band = Page(charts.against_frequency(field)).values("path", "d")
    outline = next(path for path in band if path.endswith("Z"))
    heights = [float(y) for y in re.findall(r"[-\d.]+", outline)[1::2]]
    assert (heights.count(0) >= len(field.frequencies_lp_mm)) == one_sided
