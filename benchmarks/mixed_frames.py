"""Whether `extract` refuses frames of two lenses or two focus settings, and only those.

python -m benchmarks.mixed_frames [--lenses N] [--first-seed N]

A clean set is refused where its lattice has a whole-pixel spacing and no roll. A single frame of a decentred
copy can pass for an accident. It is then left out and named, and the result is that of the other frames.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.scoreboard import Scoreboard
from mtflab.core.doubts import FramesDisagreeError
from mtflab.core.errors import InputError
from mtflab.optics.random_lens import random_lens
from mtflab.psf.options import PsfOptions
from mtflab.psf.pipeline import measure_setting
from mtflab.results.figures import CORNERS, zone_nodes
from support.mixed_frames import UNSTEADY, Mounting

# Two lenses count as different where their true MTF at 30 lp/mm differs by this much in some zone.
DIFFERENT = 0.1


def drawn_mounting(seed):
    rng = np.random.default_rng([seed, 1])
    on_grid = rng.random() < 0.1
    pose = {
        "spacing_px": 52.0 if on_grid else rng.uniform(44, 64),
        "roll_deg": rng.normal(0, 0.6) * (not on_grid),
    }
    sensor = {"width_px": 960, "height_px": 640, "pattern": "mono" if rng.random() < 0.15 else "RGGB"}
    faults = UNSTEADY | {"clipped_black": rng.random() < 0.5, "jitter_px": rng.uniform(0, 0.7)}
    lens = random_lens(seed, float(rng.choice([2, 2.8, 4, 5.6])), sound=True)
    return Mounting(lens, {"seed": seed, "pose": pose, "sensor": sensor, "faults": faults})


def clean_cases(sound, rng):
    """Name, and each mounting with its exposures."""
    moved = sound.changed("pose", aim_mm=rng.uniform(5, 20, 2).tolist(), roll_deg=rng.normal(0, 1))
    yield "doubling exposures", [(sound, np.repeat([1, 2, 4, 8], 2))]
    yield "far-flung exposures", [(sound, [0.1, 1, rng.uniform(3, 6), rng.uniform(10, 40)])]
    yield "two pointings", [(sound, [1, 4]), (moved, [1, 1, 4])]
    yield "stars", [(sound.changed("scene", stars=150), [1, 1, 3, 9])]


def mixed_cases(sound, rng):
    def pair(length):
        return tuple(length * np.sin(rng.uniform(0, 2 * np.pi) + np.array([0, np.pi / 2])))

    depth_um = sound.lens.open_f_number * rng.uniform(10, 25)
    tilt_um = pair(depth_um)
    tilted, opposite = sound.with_lens(tilt_um=tilt_um), sound.with_lens(tilt_um=(-tilt_um[0], -tilt_um[1]))
    decentred = sound.with_lens(axial_coma_um=pair(rng.uniform(8, 30)), decentring=pair(rng.uniform(0, 0.2)))
    soft = sound.with_lens(gaussian_blur_um=rng.uniform(3, 9))
    refocused = Mounting(sound.lens, sound.settings, depth_um * rng.choice([-0.6, 0.6]))
    breathing = refocused.changed("drive", breathing_percent=float(np.clip(40 / refocused.defocus_um, -2, 2)))
    moved = [tilted, decentred, soft][rng.integers(3)].changed("pose", aim_mm=[11, 7], roll_deg=1)
    eight, few = np.repeat([1, 4], 4), [1] * rng.integers(1, 3)
    yield "opposite tilts", [(tilted, [1, 4]), (opposite, [1, 4])]
    yield "one or two frames of a tilted copy among eight", [(sound, eight), (tilted, few)]
    yield "one or two frames of a sound copy among eight", [(tilted, eight), (sound, few)]
    yield "one or two frames of a decentred copy among eight", [(sound, eight), (decentred, few)]
    yield "two frames of a soft copy among eight", [(sound, eight), (soft, [1, 1])]
    yield "two focus settings", [(sound, [1, 1]), (refocused, [1, 1])]
    yield "two focus settings, with breathing", [(sound, [1]), (breathing, [1])]
    yield "a tilted copy at another exposure", [(sound, [1, 1]), (tilted, [6, 6])]
    yield "a sound copy at another exposure", [(tilted, [1, 1]), (sound, [6, 6])]
    yield "another copy at another pointing", [(sound, [1, 4]), (moved, [1, 4])]


def left_out(shots, unit_s):
    """The indices of the frames that were left out. None if the frames were refused as disagreeing."""
    with tempfile.TemporaryDirectory() as folder:
        frames = []
        for mounting, exposures in shots:
            frames += mounting.write(Path(folder), unit_s * np.array(exposures), len(frames))
        channel = "green" if "green" in frames[0].sensor.channels else "mono"
        try:
            measurement = measure_setting(frames, PsfOptions(channels=(channel,)))
        except FramesDisagreeError:
            return None
    return [index for index, frame in enumerate(measurement.frames) if frame.left_out_because]


def true_gap(shots):
    first, second = (mounting.rig()[1] for mounting, _ in shots)
    geometry, channel = first.sensor.geometry, "mono" if first.sensor.pattern == "mono" else "green"
    gaps = []
    for zone in ("centre", *CORNERS):
        places = [axis[zone_nodes(geometry, zone)][::5] for axis in geometry.grid()]
        gaps.append(np.mean(first.mtf(*places, [30], channel) - second.mtf(*places, [30], channel), axis=0))
    return np.abs(gaps).max()


def outcomes(seed):
    """Kind, case, and whether it ended as it should."""
    sound, rng = drawn_mounting(seed), np.random.default_rng([seed, 2])
    for name, shots in clean_cases(sound, rng):
        yield "clean", name, shots, []
    shaken = sorted(rng.choice(8, rng.integers(1, 3), replace=False).tolist())
    shaky = sound.changed("faults", shaken_frames=shaken, shake_px=rng.uniform(2.5, 9))
    yield "shaken", "one or two shaken frames among eight", [(shaky, np.repeat([1, 4], 4))], shaken
    for name, shots in mixed_cases(sound, rng):
        if true_gap(shots) >= DIFFERENT:
            yield "mixed", name, shots, None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lenses", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=1000)
    board = Scoreboard(
        __file__,
        "Frames that disagree",
        "Random lenses on 960 x 640 pixels, with jitter, drift, flicker and clipping; one lattice in ten "
        f"lies on the pixel grid. Mixed sets differ by {DIFFERENT} or more at 30 lp/mm in some zone.",
        parser,
    )
    right = defaultdict(list)
    for seed in range(board.arguments.first_seed, board.arguments.first_seed + board.arguments.lenses):
        for kind, name, shots, expected in outcomes(seed):
            try:
                found = left_out(shots, shots[0][0].unit_s())
            except InputError as error:
                print(f"      seed {seed}, {name}: no chart. {error}")
                continue
            if found != expected:
                print(f"      seed {seed}, {name}: {'refused' if found is None else f'left out {found}'}")
            right[kind, name].append(found == expected)
    clean = [one for (kind, _), some in right.items() if kind == "clean" for one in some]
    board.record("clean sets", len(clean))
    board.lower("clean sets refused, or with a frame left out", 1 - np.mean(clean), target=0.01)
    for (kind, name), some in right.items():
        if kind != "clean":
            ending = "just those left out" if kind == "shaken" else "refused"
            board.higher(f"{name}: {ending}", np.mean(some), target=0.95)
    board.finish()


if __name__ == "__main__":
    main()
