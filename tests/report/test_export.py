"""Each format is read back by a reader that shares no code with its writer's tree."""

import csv
import dataclasses
import hashlib
import json

import netCDF4
import numpy as np
import pytest

from mtflab import jobs
from mtflab.jobs.output import export_formats
from mtflab.results.storage import write_result
from support.made_up import GEOMETRY, make_measurement, make_result, sigma_mm, true_mtf
from tests.report.plain_readers import read_mat, read_npz

NOTE = '=1+1, "süß" 鏡'
RESULT = make_result(note=NOTE)
[MEASUREMENT] = RESULT.measurements


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    write_result(RESULT, folder / "a/result.nc")
    write_result(make_result(make_measurement(softness=2), lens_id="index"), folder / "b/result.nc")
    return folder


def netcdf_reader(path):
    with netCDF4.Dataset(path.name, memory=path.read_bytes()) as file:
        found = {}
        groups = [("", file)]
        for prefix, group in groups:
            found |= {prefix + name: value for name, value in vars(group).items()}
            found |= {prefix + name: np.asarray(value[:]) for name, value in group.variables.items()}
            groups += [(f"{prefix}{name}/", child) for name, child in group.groups.items()]
        return found


def flattened(nested, prefix=""):
    found = {}
    for name, value in nested.items():
        if isinstance(value, dict) and "values" in value:
            found[prefix + name] = np.array(value["values"], str if name == "direction" else float)
        elif isinstance(value, dict):
            found |= flattened(value, f"{prefix}{name}/")
        else:
            found[prefix + name] = value
    return found


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


READERS = {
    "nc": netcdf_reader,
    "npz": read_npz,
    "mat": lambda path: flattened(read_mat(path)),
    "json": lambda path: flattened(json.loads(path.read_text(), parse_constant=pytest.fail)),
}


@pytest.mark.parametrize("suffix", READERS)
def test_a_format_holds_psfs_places_flags_mtf_and_provenance(cli, results, tmp_path, suffix):
    out = tmp_path / f"lens.{suffix}"
    assert cli("export", results / "a", "--format", suffix, "--out", out).status == 0
    assert list(tmp_path.iterdir()) == [out]
    found = READERS[suffix](out)
    labels = [found[name] for name in ("lens_id", "operator", "note", "simulated", "format_version")]
    assert labels == ["L-17", "R. Ö.", NOTE, "true", 2]
    arrays = {
        "psfs/patches": MEASUREMENT.psfs.patches,
        "psfs/x_px": MEASUREMENT.psfs.x_px,
        "psfs/flags": MEASUREMENT.psfs.flags,
        "field_green/mtf": MEASUREMENT.fields["green"].value,
        "samples_green/mtf": MEASUREMENT.samples["green"].value,
    }
    for name, expected in arrays.items():
        np.testing.assert_allclose(found[f"measurement_1/{name}"], expected, rtol=1e-6, atol=1e-30)
    assert list(found["measurement_1/field_green/direction"]) == ["sagittal", "meridional"]
    assert found["measurement_1/psfs/pinhole_removed"] == "false"
    assert "y down" in found["measurement_1/psfs/orientation"]


def test_csv_tables(results, tmp_path):
    files = jobs.export(results / "a", tmp_path / "lens.csv", at=["3x1"])
    found = {file.stem.removeprefix("lens"): read_csv(file) for file in files}
    assert set(found) == {
        "",
        "-samples",
        "-provenance",
        "-measurement_1-psfs",
        "-measurement_1-regressed_green",
    }
    assert len(found[""]) == 37 * 25 * 4
    psf, sample = found["-measurement_1-psfs"][17], found["-samples"][17 * 4 + 1]
    assert psf["note"] == sample["note"] == found[""][0]["note"] == f"'{NOTE}"
    assert psf["flags"] == sample["flags"] == "10"
    assert float(psf["patches_11_13"]) == pytest.approx(MEASUREMENT.psfs.patches[17, 11, 13])
    assert float(sample["meridional"]) == pytest.approx(
        MEASUREMENT.samples["green"].value[17, 1, 1], abs=1e-5
    )
    assert {"group": "measurement_1/psfs", "name": "pinhole_removed", "value": "false"} in found[
        "-provenance"
    ]


@pytest.mark.parametrize(("options", "removed"), [((), "true"), (("--keep-pinhole",), "false")])
def test_regressed_psfs_are_right_and_say_how_they_lie(cli, results, tmp_path, options, removed):
    out = tmp_path / "psfs.npz"
    done = cli("export", results / "b", "--out", out, "--no-psfs", "--at", "15mm,33deg", "--radial", *options)
    assert done.status == 0
    found = {name.removeprefix("measurement_1/regressed_green/"): v for name, v in read_npz(out).items()}
    assert "measurement_1/psfs/patches" not in found
    assert found["pinhole_removed"] == removed
    assert "away from the centre" in found["orientation"]
    [image] = found["images"]
    squares = (np.arange(len(image)) - len(image) // 2) ** 2
    widths_px = np.sqrt([image.sum(axis=1) @ squares, image.sum(axis=0) @ squares])
    truth_px = sigma_mm(found["x_px"], found["y_px"], 2)[0] / GEOMETRY.pitch_mm
    np.testing.assert_allclose(widths_px, truth_px, rtol=0.03)


@pytest.mark.parametrize("format", ["netcdf", "csv", "html"])
def test_many_results_make_a_dataset(cli, results, tmp_path, format):
    out = tmp_path / "dataset"
    assert cli("export", results, results / "a", "--format", format, "--out", out).status == 0
    sums = {name: digest for digest, name in map(str.split, (out / "SHA256SUMS").read_text().splitlines())}
    files = [file for file in out.iterdir() if file.name != "SHA256SUMS"]
    assert sums == {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}
    index = json.loads((out / "index.json").read_text())["results"]
    assert [entry["lens_id"] for entry in index] == ["L-17", "index"]
    assert all(sums[file["name"]] == file["sha256"] for entry in index for file in entry["files"])
    assert [row["file"] for row in read_csv(out / "index.csv")] == [entry["file"] for entry in index]
    assert index[0]["file"] in sums


def test_a_report_is_redrawn_with_the_sensor_divided_out_and_says_so(cli, results, tmp_path):
    out = tmp_path / "sheet.html"
    assert (
        cli("export", results / "a", "--out", out, "--sensor-mtf", "40=0.8", "--frequencies", "15,40").status
        == 0
    )
    page = out.read_text()
    assert "MTF of lens alone (divided by a sensor MTF of 0.8 at 40 lp/mm)" in page
    assert "15 lp/mm" in page
    assert "0.750 / 0.74" in page


def test_a_report_is_redrawn_in_its_own_folder(tmp_path):
    write_result(RESULT, tmp_path / "result.nc")
    assert jobs.export(tmp_path, tmp_path, "html") == [tmp_path / "report.html"]


def test_training_patches_carry_the_lens_mtf_as_labels(cli, results, tmp_path):
    out = tmp_path / "patches.nc"
    assert cli("export", results / "b", "--out", out, "--no-psfs", "--training-patches", 12).status == 0
    found = netcdf_reader(out)
    assert found["training/patches"].shape == (12, 192, 192)
    assert found["training/patches"].std() > 0.001
    truth = true_mtf(*GEOMETRY.grid(), found["training/frequency_lp_mm"], 2).reshape(
        -1, 1, *found["training/mtf"].shape[1:]
    )
    assert np.abs(truth - found["training/mtf"]).max(axis=(2, 3)).min(axis=0).max() < 0.03


def test_a_netcdf_export_is_itself_a_result(results, tmp_path):
    [file] = jobs.export(results / "a", tmp_path / "lens.nc", at=["1x1"], sensor_mtf="pixel")
    assert "square pixel" in jobs.load(file).divided_by


def test_nothing_is_replaced_unasked_and_a_result_never(cli, results, tmp_path):
    (tmp_path / "lens-samples.csv").write_text("mine")
    arguments = ("export", results / "a", "--no-psfs", "--out", tmp_path / "lens.csv")
    assert cli(*arguments).status == 2
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
    assert cli(*arguments, "--overwrite").status == 0
    for name in ("a", "b"):
        assert cli("export", results / "a", "--out", results / name / "result.nc", "--overwrite").status == 2


def test_a_failure_part_way_leaves_nothing(results, tmp_path, monkeypatch):
    def fill_the_disk(result, tree, path):
        path.write_text("half")
        if path.name.startswith("2"):
            raise OSError("No space left on device")

    full = export_formats.ExportFormat("npz", ".npz", write_tree=fill_the_disk)
    monkeypatch.setattr(export_formats, "EXPORT_FORMATS", (full,))
    with pytest.raises(OSError, match="No space"):
        jobs.export(results, tmp_path / "dataset", "npz")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("source", "name", "options", "message"),
    [
        ("a", "x", [], "Give --format"),
        ("a", "x", ["--format", "netcfd"], "Did you mean 'netcdf'"),
        ("a", "x.csv", ["--format", "mat"], "named as csv"),
        ("", "x.npz", [], "is a folder"),
        ("", "x.nc", ["--at", "1x1"], "MTF alone"),
        ("absent", "x.nc", [], "no file or folder"),
        ("a", "x.nc", ["--at", "9000,1"], "outside the sensor"),
        ("a", "x.nc", ["--radial"], "--at"),
        ("a", "x.html", ["--at", "1x1"], "no regressed PSFs"),
        ("a", "x.nc", ["--training-patches", "0"], "Ask for 1 to"),
        ("a", "x.nc", ["--photos", "."], "--training-patches"),
        ("a", "x.csv", ["--frequencies", "90"], "83.3 lp/mm"),
    ],
)
def test_bad_requests(cli, results, tmp_path, source, name, options, message):
    done = cli("export", results / source, "--out", tmp_path / name, *options)
    assert (done.status, list(tmp_path.iterdir())) == (2, [])
    assert message in done.text


def test_regression_needs_measured_psfs(cli, tmp_path):
    write_result(make_result(dataclasses.replace(MEASUREMENT, psfs=None)), tmp_path / "result.nc")
    assert "no measured PSFs" in cli("export", tmp_path, "--out", tmp_path / "x.npz", "--at", "1x1").text


def test_a_damaged_result_does_not_stop_the_export_of_the_others(cli, results, tmp_path):
    (tmp_path / "bad").mkdir()
    (tmp_path / "bad/result.nc").write_bytes((results / "a/result.nc").read_bytes()[:5000])
    ran = cli(
        "export", tmp_path / "bad", results / "a", "--format", "json", "--no-psfs", "--out", tmp_path / "set"
    )
    assert (ran.status, "bad/result.nc is damaged" in ran.text) == (1, True)
    assert len(json.loads((tmp_path / "set/index.json").read_text())["results"]) == 1
    assert cli("export", tmp_path / "bad", "--out", tmp_path / "alone.json").status == 2
