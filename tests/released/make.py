"""Makes version-1.tar.xz with the released code: every stored format, and what that code read from each.

    python -m tests.released.make

Nothing of today's mtflab is imported. Run it again only to add a case: users' files do not change either.
"""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from support.released import ARCHIVE, figures, reading

ROOT = Path(__file__).resolve().parents[2]
BENCH = {
    "simulated": {
        "lens_name": "Fixture 5mm",
        "lens": {"focal_length_mm": 5, "open_f_number": 2.8, "spherical_um": -70, "gaussian_blur_um": 3},
        "sensor": {"width_px": 240, "height_px": 160, "pitch_um": 7},
        "pose": {"spacing_px": 24.7, "roll_deg": 2},  # so that these few points fall unalike on the pixels
        "detail": "draft",
    }
}
PROTOCOL = {
    "apertures": ["open"],
    "frames": 2,
    "focus": "keep",
    "check_alignment": False,
    "analysis": {"channels": ["green"], "frequencies": [10, 30]},
    "limits": "starter",
}


def main():
    with tempfile.TemporaryDirectory() as scratch:
        stored = Path(scratch, "stored")
        stored.mkdir()
        for commit, step in (("684e379", "calibration_1"), ("bd772c5", "the_rest")):
            code = Path(scratch, commit)
            code.mkdir()
            archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
            subprocess.run(["tar", "x"], cwd=code, input=archive.stdout, check=True)
            shutil.copytree(ROOT / "support", code / "support")
            environment = {**os.environ, "PYTHONPATH": str(code), "XDG_STATE_HOME": "state"}
            subprocess.run([sys.executable, __file__, step], cwd=stored, env=environment, check=True)
        files = sorted((path for path in stored.rglob("*") if path.is_file()), key=lambda path: path.suffix)
        with tarfile.open(ARCHIVE, "w:xz", preset=9) as archive:
            for path in files:
                assert scratch.encode() not in path.read_bytes(), path
                entry = tarfile.TarInfo(path.relative_to(stored).as_posix())
                entry.size = path.stat().st_size
                with path.open("rb") as file:
                    archive.addfile(entry, file)


def write_json(path, value):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(json.dumps(value, indent=1))


def calibration_1():
    from mtflab.frames.decode import read_frame
    from mtflab.frames.dng import dng_bytes
    from tests.defocus.cameras import BLACK, WHITE, photograph

    Path("defocus").mkdir()
    frame = read_frame(photograph(Path("defocus/photo.dng"), -130))
    pixels, sensor = frame.pixels[:128, :192].copy(), replace(frame.sensor, width_px=192, height_px=128)
    Path("defocus/photo.dng").write_bytes(dng_bytes(pixels, sensor, frame.shot, BLACK, WHITE))
    calibration("version-1")


def calibration(name):
    from mtflab.defocus.subjects import described_subject

    from mtflab import jobs
    from mtflab.defocus.learning import learn_calibration
    from mtflab.defocus.storage import write_calibration
    from tests.defocus.cameras import SYSTEM, TINY, system

    sensor = SYSTEM["sensor"] | {"width_px": 192, "height_px": 128}
    learned = learn_calibration(described_subject(system(sensor=sensor, filters=3)), None, TINY)
    write_calibration(learned, Path(f"defocus/{name}.npz"))
    with tempfile.TemporaryDirectory() as out:
        found = jobs.defocus_map("defocus/photo.dng", f"defocus/{name}.npz", out).map
    write_json(f"expected/calibration-{name}.json", found.defocus_um.tolist())


def the_rest():
    import mtflab

    calibration("version-2")
    runs_and_results()
    model_and_checkpoint()
    camera_settings()
    for folder in ("protocols", "instruments", "calibration/panels", "calibration/systems"):
        shutil.copytree(Path(mtflab.__file__).parents[1] / folder, Path("yaml", folder))


def runs_and_results():
    from mtflab.config.bench import load_bench

    from mtflab import jobs
    from mtflab.config.protocol import load_protocol
    from mtflab.core.progress import SILENT
    from mtflab.jobs.analysis.labels import Labels
    from mtflab.jobs.bench.running import Request, run_protocol
    from mtflab.jobs.output import publishing
    from mtflab.results.storage import write_result
    from mtflab.runs.reading import read_run
    from mtflab.simulation.bench import SimulatedBench
    from tests.acquisition.benches import Script, stop_before_frame

    def acquire(name, faults=None, stop_at=None, **recipe):
        write_json(f"recipes/{name}.yaml", PROTOCOL | recipe)
        write_json(f"recipes/{name}-bench.yaml", {"simulated": BENCH["simulated"] | {"faults": faults or {}}})
        bench = load_bench(f"recipes/{name}-bench.yaml")
        simulator = SimulatedBench(bench.simulated, bench.panel)
        if stop_at:
            stop_before_frame(simulator, stop_at)
        request = Request(load_protocol(f"recipes/{name}.yaml"), bench, Labels(name, "Zoë", "après 修理"))
        with suppress(KeyboardInterrupt):
            run_protocol(request, Path(name), lambda: nullcontext(simulator.devices(Script())), SILENT)
        run = read_run(Path(name))
        frames = [[frame.file, frame.role, frame.sha256] for frame in run.frames]
        write_json(f"expected/run-{name}.json", {"frames": frames, "completed": run.completed})

    # A field's last digits would be megabytes of the archive, so they go before the released code stores it.
    publish = publishing.publish
    publishing.publish = lambda result, *others: publish(coarse(result), *others)
    acquire("passed")
    jobs.export("passed", "export.nc", psfs=False, at=["1x1"])
    acquire("unfinished", stop_at=4)
    acquire("crept", {"focus_creep_um": 12})
    acquire("zoom", focal_lengths_mm=[5, 7], frames=1, repeat_first=False)
    jobs.extract("unfinished", "extracted")
    write_result(replace(jobs.load("crept"), reference=jobs.load("passed")), Path("referenced/result.nc"))
    for folder in ("crept", "zoom"):
        shutil.rmtree(Path(folder, "frames"))
    for folder in ("passed", "crept", "extracted", "zoom/5mm", "zoom/7mm"):
        Path(folder, "report.html").unlink()
    files = [*Path().rglob("result.nc"), Path("export.nc")]
    write_json("expected/results.json", {file.as_posix(): figures(jobs.load(file)) for file in sorted(files)})


def coarse(result):
    def rounded(values, bits):
        fraction, exponent = np.frexp(values)
        return np.ldexp(np.round(fraction * 2**bits) / 2**bits, exponent)

    def coarse_measurement(one):
        fields = {
            channel: replace(
                field,
                value=np.round(field.value * 256) / 256,
                sd_random=rounded(field.sd_random, 2),
                sd_systematic=rounded(field.sd_systematic, 2),
            )
            for channel, field in one.fields.items()
        }
        return replace(one, fields=fields, psfs=one.psfs if result.identity.lens_id == "passed" else None)

    return replace(result, measurements=tuple(map(coarse_measurement, result.measurements)))


def model_and_checkpoint():
    """Real weights would take megabytes. These repeat, so that they pack into kilobytes."""
    import torch

    from mtflab import jobs
    from mtflab.estimation.model import load_model
    from mtflab.training.trainer import Trainer

    save = Trainer._save

    def save_repeating(trainer, checkpoint):
        states = [state for one in trainer._optimisers for state in one.state.values()]
        for tensor in [*trainer.network.parameters(), *(one for state in states for one in state.values())]:
            values = tensor.detach().flatten()
            tensor.data = values[torch.arange(len(values)) % 7].reshape(tensor.shape)
        save(trainer, checkpoint)

    Trainer._save = save_repeating
    model = load_model(jobs.train(None, "trained", steps=1))
    write_json("expected/model.json", reading(model))


def camera_settings():
    from mtflab.devices.camera.originals import Originals

    originals = Originals("Fixture body")
    originals.take_over(lambda name: None)
    originals.note("iso", "Auto", "100")


if __name__ == "__main__":
    globals()[sys.argv[1]]() if sys.argv[1:] else main()
