"""Input that would be costly or dangerous to take at its word is refused before any work begins."""

import struct
import tracemalloc

import cv2
import numpy as np
import pytest

from mtflab import jobs
from mtflab.core.errors import InputError
from mtflab.frames.pictures import decode_picture
from tests.frames.samples import patched, write_dng

BOMB = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
MILLIONS = f"apertures: [2, 4, 8]\nframes: 999\nsweep: {{offsets: {list(range(1, 30))}, frames: 999}}\n"
MILLIONS += f"focal_lengths_mm: {list(range(20, 50))}\n"
YAML_READERS = [
    "acquire FILE --bench simulated --dry-run",
    "acquire quick --bench FILE --dry-run",
    "check . --limits FILE",
    "target pinholes --panel FILE --out a.pdf",
    "defocus calibrate FILE --out out",
]


@pytest.fixture
def refusal(cli, tmp_path, monkeypatch):
    """The message for `file`, which must come with nothing written and little allocated."""
    monkeypatch.chdir(tmp_path)

    def run(command, file):
        words = [file if word == "FILE" else word for word in command.split()]
        ran = cli(*words)
        assert ran.status == 2
        assert list(tmp_path.iterdir()) == [file]
        tracemalloc.start()  # only now, as the first run imports modules
        cli(*words)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak_bytes < 20e6
        return ran.text

    return run


@pytest.mark.parametrize("command", YAML_READERS)
@pytest.mark.parametrize(
    ("text", "words"),
    [
        (BOMB, "counting what aliases repeat"),
        ("version: !!python/object/apply:os.mkdir [made]\n", "line 1"),
        ("```yaml\nversion: 1\n```\n", "remove the ``` lines"),
    ],
    ids=["aliases", "code", "fence"],
)
def test_yaml(refusal, tmp_path, command, text, words):
    (tmp_path / "a.yaml").write_text(text)
    assert words in refusal(command, tmp_path / "a.yaml")


def test_a_protocol_of_millions_of_frames(refusal, tmp_path):
    (tmp_path / "a.yaml").write_text(MILLIONS)
    assert "the limit is 50,000" in refusal(YAML_READERS[0], tmp_path / "a.yaml")
    with pytest.raises(InputError, match="the limit is 50,000"):
        jobs.acquire(tmp_path / "a.yaml", "simulated", tmp_path / "a.yaml" / "unwritable")


@pytest.mark.parametrize("command", ["extract FILE --out o", "edges FILE --roi all", "align FILE"])
def test_an_oversized_frame(refusal, tmp_path, command):
    frame = patched(patched(write_dng(tmp_path / "a.dng"), 256, 60_000), 257, 60_000)
    assert "above the limit of 420 megapixels" in refusal(command, frame)


@pytest.mark.parametrize(("suffix", "layout"), [(".png", ">II"), (".jpg", ">HH"), (".tif", None)])
def test_an_oversized_picture(tmp_path, suffix, layout):
    path = tmp_path / f"a{suffix}"
    cv2.imwrite(str(path), np.zeros((333, 333), np.uint8))
    assert decode_picture(path, path.read_bytes(), cv2.IMREAD_UNCHANGED).shape == (333, 333)
    if layout:
        content = path.read_bytes().replace(
            struct.pack(layout, 333, 333), struct.pack(layout, 30_000, 30_000)
        )
    else:
        content = patched(patched(path, 256, 30_000), 257, 30_000).read_bytes()
    with pytest.raises(InputError, match="claims 30000 x 30000 pixels"):
        decode_picture(path, content, cv2.IMREAD_UNCHANGED)


def test_running_out_of_memory_inside_opencv_is_a_message(cli, monkeypatch):
    def too_large(*arguments):
        cv2.resize(np.zeros((1, 1)), (2**28, 2**28))

    monkeypatch.setattr(jobs, "doctor", too_large, raising=False)
    ran = cli("doctor", "--bench", "simulated")
    assert (ran.status, "not enough memory" in ran.text) == (1, True)
