"""`mtflab edges` on a simulated 50 MP chart of 4,000 edges, in all three channels, report included.

python -m benchmarks.edges_speed [--frame FILE]    (a file keeps the frame for next time)
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.processes import timed
from benchmarks.scoreboard import TIMED, Scoreboard
from mtflab import jobs
from mtflab.optics.sensor import SensorModel
from support.edge_pictures import Gaussians, closed_form_chart, write_frame

MTF_MAPPER_CPU_S = 11  # as measured on this class of machine; it is not packaged, so it is not run here
PITCH_PX = 222
UNPACK = "import sys, rawpy\nwith rawpy.imread(sys.argv[1]) as raw: raw.raw_image"
PSF = Gaussians.with_mtf50(0.25)


def write_chart(path):
    """Unless it is there."""
    if not path.exists():
        model = SensorModel()
        write_frame(path, closed_form_chart(model.width_px, model.height_px, PITCH_PX, PSF), model)
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frame", type=Path)
    method = (
        "The command measures a 50 MP chart of 4,000 edges in three channels and writes its report, beside a "
        "process that only unpacks the frame."
    )
    board = Scoreboard(__file__, "Speed of edges", method, parser, ignore=["frame"])
    with tempfile.TemporaryDirectory() as scratch:
        frame, out = write_chart(board.arguments.frame or Path(scratch, "chart.dng")), Path(scratch, "out")
        unpack = timed(sys.executable, "-c", UNPACK, frame, OMP_NUM_THREADS="1")
        edges = timed(sys.executable, "-m", "mtflab", "edges", frame, "--out", out)
        print(f"      unpack {unpack}; edges {edges}")
        (measurement,) = jobs.load(out).measurements
        board.higher("edges used", np.count_nonzero(measurement.samples["green"].flags == 0), target=4000)
        field = measurement.fields["green"]
        errors = field.value - PSF.mtf(field.frequencies_lp_mm * field.geometry.pitch_mm)
        board.lower("mean error up to Nyquist", np.nanmean(np.abs(errors)), "MTF", target=0.005)
        board.higher("share of the field filled", np.isfinite(errors).mean(), target=0.95)
        board.record("CPU time", edges.cpu_seconds, "s", target=MTF_MAPPER_CPU_S / 2)
        board.lower("CPU time over a rawpy unpack's", edges.cpu_seconds / unpack.cpu_seconds, slack=TIMED)
        board.lower("peak memory", edges.peak_gb, "GB", slack=TIMED)
    board.finish()


if __name__ == "__main__":
    main()
