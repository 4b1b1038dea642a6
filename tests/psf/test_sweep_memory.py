import numpy as np

from mtflab.frames.decode import read_info
from mtflab.psf import sweep_memory
from mtflab.psf.options import PsfOptions
from mtflab.psf.pipeline import measure_setting
from tests.psf.drawn import TINY_HOLES, Drawing
from tests.psf.test_closed_forms import assert_accurate


def test_a_thinned_panel_keeps_its_holes_and_its_field(tmp_path, monkeypatch):
    monkeypatch.setattr(sweep_memory, "_MOST_POINTS", 120)
    drawing, memory = Drawing(parts=((1, 1.2, 1.2),)), sweep_memory.SweepMemory()
    frames, options = (
        list(map(read_info, drawing.frames(tmp_path))),
        PsfOptions("default", TINY_HOLES, ("green",)),
    )
    thinned, again = (measure_setting(frames, options, sweep=memory) for _ in range(2))
    assert memory.has_thinned and len(thinned.psfs.x_px) == 120
    np.testing.assert_array_equal(thinned.psfs.x_px, again.psfs.x_px)
    assert not any("saturated" in note for note in thinned.notes)
    assert_accurate(*drawing.errors(thinned), mean=0.004)
