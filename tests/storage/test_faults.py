"""A kill, a full disk, a second writer or a reader at each write of a job."""

import functools
from dataclasses import replace

import pytest

from mtflab import jobs
from mtflab.core.errors import InputError
from mtflab.jobs import accounting, loading
from mtflab.jobs.accounting import lenses_in
from mtflab.jobs.loading import LeftOut, load_all
from mtflab.jobs.output import publishing
from mtflab.jobs.output.publishing import publish_all
from mtflab.results.result import FrameUse, Measurement
from support.made_up import make_result
from support.storage_faults import CTRL_C, FULL, FULL_ONCE, KILL, RENAMES, WRITES, Replacement


@functools.cache
def lenses(note, *names):
    """With no arrays, since each job runs a hundred times. Another note goes with other frames."""
    measurement = Measurement(2.8, {}, {}, frames=(FrameUse(f"{note.split()[0]}.dng"),))
    return [make_result(measurement, lens_id=name, note=note) for name in names]


def publisher(*arguments):
    def job(out):
        publish_all(lenses(*arguments), out)

    return job


def with_notes(earlier):
    def write(out):
        earlier(out)
        for folder in (out, *out.glob("A")):
            (folder / "notes.txt").write_text("mine")

    return write


@pytest.fixture(autouse=True)
def plain_pages(monkeypatch):
    monkeypatch.setattr(publishing, "result_page", lambda result: result.provenance.note)


ONE = publisher("old", "A"), publisher("old again", "A")
SEVERAL = with_notes(publisher("old", "A", "B")), publisher("new", "A", "C")


@pytest.mark.parametrize(
    ("scene", "fault", "events"),
    [
        (ONE, KILL, WRITES),
        (ONE, FULL, WRITES),
        (SEVERAL, KILL, RENAMES),
        (SEVERAL, FULL_ONCE, RENAMES),
        (ONE, CTRL_C, RENAMES),
    ],
)
def test_a_fault_at_each_write_leaves_the_old_output_or_the_new(tmp_path, scene, fault, events):
    counts = Replacement(*scene, tmp_path).at_each_write(fault, events)
    assert counts.pop("cases") > (25 if events == WRITES else 8)
    assert not counts


def test_a_write_that_is_cut_short_crashes_nothing(tmp_path):
    small = replace(make_result(), focus_curves=())
    counts = Replacement(ONE[0], lambda out: publish_all([small], out), tmp_path).at_each_size(199_999)
    assert counts.pop("cases") > 5
    assert not counts


def test_a_second_writer_is_refused_or_both_results_are_kept(tmp_path):
    def rival(out):
        try:
            publisher("rival", "R")(out)
        except InputError as error:
            return str(error)
        return "done"

    def holds(is_done, answer):
        notes = {jobs.load(file).provenance.note for file in replacement.out.rglob("result.nc")}
        if answer != "done":
            return "Another mtflab is writing" in answer and is_done and notes == {"old again"}
        return "rival" in notes and ("old again" if is_done else "old") in notes

    replacement = Replacement(*ONE, tmp_path)
    counts = replacement.beside(rival, holds, ("open", "os.rename", "os.remove"))
    assert counts.pop("cases") > 15
    assert not counts


@pytest.mark.parametrize(
    "read",
    [
        lambda out: [result for _, result in load_all(out).values()],
        lambda out: [result for lens in lenses_in([out]) for result in lens.results],
    ],
    ids=["compare", "check"],
)
def test_a_reader_sees_all_of_the_old_results_or_all_of_the_new(tmp_path, read):
    def holds(is_done, results):
        seen = {(result.identity.lens_id, result.provenance.note) for result in results}
        return is_done and seen in ({("A", "old"), ("B", "old")}, {("A", "new"), ("C", "new")})

    replacement = Replacement(*SEVERAL, tmp_path)
    assert holds(True, read(replacement.out))
    counts = replacement.beside(read, holds, RENAMES)
    assert counts.pop("cases") > 10
    assert not counts


@pytest.mark.parametrize("module", [loading, accounting])
def test_a_reader_that_is_overtaken_begins_again(tmp_path, monkeypatch, module):
    SEVERAL[0](tmp_path)
    pending, read = [SEVERAL[1]], loading.read_result

    def read_then_replace(path):
        result = read(path)
        while pending:
            pending.pop()(tmp_path)
        return result

    monkeypatch.setattr(loading, "read_result", read_then_replace)
    left_out = LeftOut()
    if module is loading:
        results = [result for _, result in load_all(tmp_path, left_out).values()]
    else:
        results = [lens.results[0] for lens in lenses_in([tmp_path], left_out)]
    assert ([result.provenance.note for result in results], left_out.notes) == (["new", "new"], [])
