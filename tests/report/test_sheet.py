"""The customer's sheet, as another PDF reader sees it, and charts on their own."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
import typst
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from pypdf import PdfReader

from mtflab import jobs
from mtflab.config.shop import Shop
from mtflab.core.doubts import Code, Doubt
from mtflab.core.errors import InputError, MtflabError
from mtflab.report import typesetting
from mtflab.report.pages import result_page
from support.made_up import make_measurement, make_result
from support.skies import MoffatSky
from tests.diagnosis import copies
from tests.report.test_lensfun import with_curves

SCRIPTS = {
    "Japanese": "写真館カメラ",
    "Korean": "카메라",
    "Arabic": "العدسات",
    "Devanagari": "कमल",
    "Thai": "กลอง",
}


def pages_of(path):
    """Each page's text, without spaces, which a reader guesses at."""
    return [re.sub(r"[\s\u2066-\u2069]", "", page.extract_text()) for page in PdfReader(path).pages]


def says(page, *texts):
    return [text for text in texts if text.replace(" ", "") not in page] == []


@pytest.fixture
def bare_computer(monkeypatch):
    """It has no fonts of its own."""
    monkeypatch.setattr(
        typesetting, "_fonts", lambda folder: typst.Fonts(False, True, [folder] * bool(folder))
    )


def write_font(folder, family, characters):
    pen, builder = TTGlyphPen(None), FontBuilder(1000)
    pen.moveTo((100, 0)), pen.lineTo((400, 700)), pen.lineTo((700, 0)), pen.closePath()
    names, glyph = [".notdef", *(f"g{ord(one)}" for one in characters)], pen.glyph()
    builder.setupGlyphOrder(names)
    builder.setupCharacterMap(dict(zip(map(ord, characters), names[1:], strict=True)))
    builder.setupGlyf(dict.fromkeys(names, glyph))
    builder.setupHorizontalMetrics(dict.fromkeys(names, (800, 100)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": family, "styleName": "Regular", "psName": family})
    builder.setupOS2(fsType=0)
    builder.setupPost()
    folder.mkdir()
    builder.save(folder / "font.ttf")
    return folder


def test_a_sheet_has_the_lens_the_answer_and_the_shop(cli, tmp_path):
    result = copies.copy("L17", soft_right=0.15)
    result = replace(result, provenance=replace(result.provenance, operator="Ann", note="owes us money"))
    cv2.imwrite(str(tmp_path / "logo.png"), np.zeros((31, 907, 3), np.uint8))
    (tmp_path / "shop.yaml").write_text("name: Glass & Co\nlogo: logo.png\nsignature: Signed\npaper: letter")
    out = tmp_path / "sheet.pdf"
    ran = cli(
        "export", copies.saved(tmp_path / "lens", result), "--shop", tmp_path / "shop.yaml", "--out", out
    )
    assert ran.status == 0, ran.text
    (page,) = pages_of(out)
    assert says(page, "L17", "Prime 50mm f/2.8", "2027-01-01", "Ann", "Glass & Co", "Signed", "Simulated")
    assert says(page, "Faulty", result.answer.headline, "towards the bottom right", "0.698 / 0.697")
    assert "owes" not in page and "remount" not in page and says(page, "needs adjustment or service")
    assert "sheet.pdf says: Faulty." in ran.text
    first = PdfReader(out).pages[0]
    assert (first.mediabox.width, first.mediabox.height) == (612, 792)
    assert (907, 31) in [one.image.size for one in first.images]


def test_a_sheet_follows_the_limits_that_are_given(tmp_path):
    (limits := tmp_path / "limits.yaml").write_text(
        "name: Strict\nmtf: [{zone: centre, frequency: 30, at_least: 0.9}]"
    )
    (sound,) = pages_of(*jobs.export(copies.copy(), tmp_path / "own.pdf"))
    (failed,) = pages_of(*jobs.export(copies.copy(), tmp_path / "strict.pdf", limits=limits))
    assert says(sound, "Sound") and says(failed, "Faulty", "It fails its limits (Strict)")


@pytest.mark.parametrize("lengths_mm", [(24, 70), (24, 28, 35, 42, 50, 60, 70)])
def test_a_zoom_has_two_pages_and_one_answer(tmp_path, lengths_mm):
    def at(length_mm):
        stops = [copies.measurement(stop, soft_right=0.15 * (length_mm == 70)) for stop in (2.8, 5.6, 8)]
        return copies.copy("Z", *stops, identity={"lens_model": "Zoom", "focal_length_mm": length_mm})

    first, second = pages_of(*jobs.export(list(map(at, lengths_mm)), tmp_path / "zoom.pdf"))
    assert says(first, "Faulty", "At 70 mm", "Checked by")
    assert says(second, *(f"{length_mm} mm, f/8" for length_mm in lengths_mm))


def test_much_text_and_many_apertures_still_make_one_page(tmp_path):
    stops = [copies.measurement(stop, soft_right=0.15) for stop in (1.4, 2, 2.8, 4, 5.6, 8, 11, 16, 22)]
    result = copies.copy(
        "L" * 60, *stops, identity={"lens_model": "Long " * 30}, doubts=(Doubt(Code.UNFINISHED),)
    )
    shop = Shop(name="Wide " * 24, address="Street " * 50, footer="Terms " * 99 + "end.")
    (page,) = pages_of(*jobs.export(result, tmp_path / "sheet.pdf", shop=shop))
    assert says(page, "Warning", "f/22", "end.")


def test_a_result_with_no_figures_says_so(tmp_path):
    empty = copies.copy("L1", replace(copies.measurement(), fields={}))
    assert says(
        *pages_of(*jobs.export(empty, tmp_path / "sheet.pdf")), "Undecided", "Nothing could be measured"
    )
    with pytest.raises(InputError, match="no chart"):
        jobs.export(empty, tmp_path / "chart.svg")


def test_users_text_is_never_markup(tmp_path, bare_computer):
    text = '#panic() *a* $b$ <c> @d \\ ]" //e'
    shop = Shop(name=text, address=text, signature=text, footer=text)
    result = copies.copy(text, identity={"lens_model": f"{text}\0"})
    (page,) = pages_of(*jobs.export(result, tmp_path / "sheet.pdf", shop=shop))
    assert page.count(text.replace(" ", "")) == 6


@pytest.mark.parametrize("script", ["Japanese", "Thai"])  # Typst's own fonts have neither
@pytest.mark.parametrize("file", ["sheet.pdf", "chart.png"])
def test_a_script_without_a_font_is_refused(tmp_path, bare_computer, script, file):
    with pytest.raises(InputError, match=r"No font on this computer has the character .* \(U\+.*Install"):
        jobs.export(copies.copy(SCRIPTS[script]), tmp_path / file)
    assert not (tmp_path / file).exists()


@pytest.mark.parametrize("name", SCRIPTS.values(), ids=SCRIPTS)
def test_a_script_prints_in_the_computers_font(tmp_path, name):
    try:
        files = jobs.export(copies.copy(), tmp_path / "sheet.pdf", shop=Shop(name=name))
    except typesetting.NoFontError:
        pytest.skip("This computer has no font for it.")
    assert set(name) <= set(*pages_of(*files))


def test_devanagari_is_refused_rather_than_left_unjoined(tmp_path, bare_computer):
    with pytest.raises(InputError, match="can join Devanagari"):
        jobs.export(copies.copy(), tmp_path / "sheet.pdf", shop=Shop(name="श्री"))


def test_hebrew_runs_from_right_to_left_with_its_number(tmp_path, bare_computer):
    (file,) = jobs.export(copies.copy(), tmp_path / "sheet.pdf", shop=Shop(name="Zq\n987 אבג"))
    drawn = "".join(PdfReader(file).pages[0].extract_text(extraction_mode="layout").split())
    assert "גבא987" in re.sub("[\u2066-\u2069]", "", drawn)  # as they lie, from the left


def test_the_shops_own_font_is_used_but_not_a_font_of_boxes(tmp_path, bare_computer):
    shop = Shop(name="写真", fonts=write_font(tmp_path / "own", "Ours", "写真"))
    assert says(*pages_of(*jobs.export(copies.copy(), tmp_path / "a.pdf", shop=shop)), "写真")
    shop = Shop(name="写真", fonts=write_font(tmp_path / "mac", "LastResort", "写真"))
    with pytest.raises(InputError, match="No font"):
        jobs.export(copies.copy(), tmp_path / "b.pdf", shop=shop)


@pytest.mark.parametrize(
    ("shop", "words", "message"),
    [
        ("logo: gone.png", "", "line 1: logo: There is no file"),
        ("logo: shop.yaml", "", "is no PNG, JPEG or SVG"),
        ("version: 2", "", "Upgrade mtflab"),
        ("nmae: A", "", "Unknown key"),
        ("name: A", "--out a.csv", "apply to the customer's sheet"),
        ("name: A", "--chart mtf", "--chart picks one chart"),
        ("name: A", "--sensor-mtf pixel", "as they were judged"),
    ],
)
def test_mistakes_are_explained(cli, tmp_path, monkeypatch, shop, words, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "shop.yaml").write_text(shop)
    lens = copies.saved(tmp_path / "lens", copies.copy())
    ran = cli("export", lens, "--shop", "shop.yaml", "--out", "a.pdf", *words.split())
    assert ran.status == 2 and message in " ".join(ran.text.split()) and not list(tmp_path.glob("a.*"))


def test_each_lens_gets_a_file_of_its_own_and_a_damaged_one_is_named(tmp_path):
    for name in ("A", "B", "C"):
        copies.saved(tmp_path / "day" / name, copies.copy(name, level=0.7 + ord(name) / 1000))
    with pytest.raises(InputError, match="3 lenses or visits make a sheet each"):
        jobs.export(tmp_path / "day", tmp_path / "all.pdf")
    (tmp_path / "day/C/result.nc").write_bytes(b"cut short")
    with pytest.raises(MtflabError, match=r"others are exported.*day.C"):
        jobs.export(tmp_path / "day", tmp_path / "sheets", "pdf")
    assert sorted(path.name for path in (tmp_path / "sheets").iterdir()) == ["A.pdf", "B.pdf"]
    with pytest.raises(InputError, match="--overwrite"):
        jobs.export(tmp_path / "day/A", tmp_path / "sheets/A.pdf")


def test_every_line_chart_of_the_report_is_exported(tmp_path):
    curves = with_curves().measurements[0].traits
    result = make_result(make_measurement(2.8, ("green", "red"), traits=curves), make_measurement(5.6))
    files = jobs.export(result, tmp_path, "svg")
    assert all(ElementTree.parse(file).find("{*}title").text for file in files)
    exported = [title for file in files for title in re.findall('aria-label="(.*?)"', file.read_text())]
    reported = re.findall(
        '<svg class="(?:chart|field|scatter)" role="img" aria-label="(.*?)"', result_page(result)
    )
    assert reported and all(exported.count(title) >= reported.count(title) for title in reported)
    assert {"f2.8-red-mtf50", "f5.6-green-psfs", "f2.8-distortion"} <= {file.stem for file in files}


def test_the_map_of_stars_is_exported(tmp_path):
    result = MoffatSky(2.4).measured()
    (file,) = jobs.export(result, tmp_path / "stars.svg", chart="stars")
    assert len(ElementTree.parse(file).findall(".//{*}ellipse")) == len(result.measurement().stars.x_px)


def test_a_chart_is_picked_by_name(tmp_path):
    result = make_result(make_measurement(5.6, ("red", "green")), make_measurement(2.8, ("red", "green")))
    for name, title in (
        (None, "f/2.8, green, averaged"),
        ("f/5.6 top left", "f/5.6, green, towards the top left"),
        ("red-mtf50", "f/2.8, red: MTF50"),
    ):
        (file,) = jobs.export(result, tmp_path / "chart.svg", chart=name, overwrite=True)
        assert ElementTree.parse(file).find("{*}title").text.startswith(title)
    with pytest.raises(InputError, match=r"no chart 'f4-mtf'.*The charts are mtf, "):
        jobs.export(result, tmp_path / "other.svg", chart="f4-mtf")


def test_a_png_has_its_curve_where_the_figures_put_it(tmp_path, bare_computer):
    (file,) = jobs.export(copies.copy(level=0.6), tmp_path / "chart.png", frequencies=[30])
    picture = cv2.imread(str(file))
    column = picture[:, 3 * 62].astype(int)  # just inside the axes, at the frame's centre
    curve, frame = (
        np.flatnonzero(np.abs(column - bgr).sum(1) < 30) for bgr in ((178, 114, 0), (189, 179, 169))
    )
    bottom = frame[-1]
    top = bottom - 3 * 270  # the height of the plot
    assert picture.shape[1] == 1920
    assert (bottom - curve[-1]) / (bottom - top) == pytest.approx(0.6, abs=0.01)


def test_dividing_by_the_sensor_does_not_change_a_reports_answer(tmp_path):
    result = copies.copy()
    (file,) = jobs.export(result, tmp_path / "lens.html", sensor_mtf="40=0.3")
    assert result.answer.condition == "sound" and '<div class="answer sound">' in file.read_text()
