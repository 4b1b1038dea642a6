from concurrent.futures import ThreadPoolExecutor

import pytest

from mtflab.config.panel import load_panel
from mtflab.config.protocol import load_protocol
from mtflab.core.claims import claimed
from mtflab.core.clock import now
from mtflab.core.doubts import Code, Doubt
from mtflab.core.errors import InputError
from mtflab.runs.folder import JOURNAL_NAME
from mtflab.runs.reading import read_run
from mtflab.runs.records import Header, Status, Withdrawal
from mtflab.runs.writing import RunWriter

HEADER = Header(
    created_at=now(), protocol=load_protocol("quick"), panel=load_panel(), bench={}, camera_model="A"
)


def store(writer, step_id, content=b"raw", role="panel", f_number=2.8, **files):
    return writer.store(
        {".dng": content, **files}, step_id, role=role, f_number=f_number, exposure_s=0.1, iso=100
    )


@pytest.fixture
def writer(tmp_path):
    return RunWriter.create(tmp_path, HEADER)


def test_a_reader_sees_what_the_writer_has_so_far(writer, tmp_path):
    with claimed(tmp_path):
        first, other = store(writer, "f2.8/panel/1", jpg=b"twin"), store(writer, "f4/panel/1", f_number=4)
        store(writer, "f4/probe", role="probe")
        run = read_run(tmp_path)
    assert run == writer.run
    assert run.settings() == [(first,), (other,)]
    assert run.path(first).read_bytes() == b"raw"
    assert run.doubts() == (Doubt(Code.UNFINISHED),)


def test_a_journal_cut_at_any_byte_of_its_last_line_goes_on(writer, tmp_path):
    journal = tmp_path / JOURNAL_NAME
    kept = store(writer, "first")
    before = journal.read_bytes()
    orphan = store(writer, "second", b"orphan")
    line = journal.read_bytes()[len(before) :]
    for length in range(0, len(line), 37):
        journal.write_bytes(before + line[:length])
        assert read_run(tmp_path).frames == [kept]
        again = store(RunWriter(tmp_path), "second")
        assert read_run(tmp_path).frames == [kept, again]
    assert (tmp_path / orphan.file).read_bytes() == b"orphan"


def test_a_withdrawal_affects_only_earlier_entries_and_keeps_their_files(writer):
    withdrawn, kept = store(writer, "f2/panel/1"), store(writer, "f2.8/panel/1")
    writer.append(Status(state="completed", at=now()))
    writer.append(Withdrawal(prefix="f2/", reason=""))
    again = store(writer, "f2/panel/1")
    assert writer.run.frames == [kept, again]
    assert not writer.run.completed
    assert not writer.run.damaged_files(withdrawn)


def test_altered_and_missing_files_are_found(writer, tmp_path):
    frame = store(writer, "first", jpg=b"twin")
    (tmp_path / frame.file).write_bytes(b"RAW")
    (tmp_path / next(iter(frame.companions))).unlink()
    assert writer.run.damaged_files(frame) == [frame.file, *frame.companions]


def test_nothing_is_overwritten_or_shared(writer, tmp_path):
    with pytest.raises(InputError, match="--resume"):
        RunWriter.create(tmp_path, HEADER)
    with pytest.raises(InputError, match="not an empty folder"):
        RunWriter.create(tmp_path.parent, HEADER)
    with claimed(tmp_path), ThreadPoolExecutor(1) as other, pytest.raises(InputError, match="Another mtflab"):
        other.submit(claimed(tmp_path).__enter__).result()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"mtflab-run","version":2', b'"mtflab-run","version":3', "mtflab-run version 3"),
        (b'"frames/0001', b'"frames/../../0001', "line 2"),
        (b'{"kind":"frame"', b"\0\0", "line 2"),
        (b'{"kind":"header"', b"[" * 100_000, "line 1"),
    ],
    ids=["newer", "outside", "garbled", "nested"],
)
def test_a_journal_that_cannot_be_trusted_is_refused(writer, tmp_path, old, new, message):
    store(writer, "first")
    journal = tmp_path / JOURNAL_NAME
    journal.write_bytes(journal.read_bytes().replace(old, new))
    with pytest.raises(InputError, match=message):
        read_run(tmp_path)
