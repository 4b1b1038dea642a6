"""The figures by which every method's MTF field is held to the truth."""

import csv

import numpy as np

from mtflab.core.coordinates import DIRECTIONS
from support.photographs import Score


def csv_score(folder, true_mtf, channel):
    """Of every cell that `mtf.csv` has for a channel."""
    with (folder / "mtf.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["channel"] == channel]

    def column(name):
        return np.array([float(row[name] or "nan") for row in rows])

    places, place_of = np.unique(
        np.column_stack([column("x_px"), column("y_px")]), axis=0, return_inverse=True
    )
    frequencies, frequency_of = np.unique(column("frequency_lp_mm"), return_inverse=True)
    truth = true_mtf(*places.T, frequencies, channel)[place_of, :, frequency_of]
    errors = np.column_stack([column(name) for name in DIRECTIONS]) - truth
    return Score(errors, np.column_stack([column(f"{name}_sd") for name in DIRECTIONS]))


def post_errors(board, name, score, *, mean=None, percentile=None, covered=None, sd=None, filled=None):
    """The keywords are the figures' targets."""
    known = np.isfinite(score.errors)
    board.lower(f"{name}: mean error", score.mean_absolute, "MTF", target=mean)
    board.lower(
        f"{name}: 95th percentile", np.nanquantile(np.abs(score.errors), 0.95), "MTF", target=percentile
    )
    board.record(f"{name}: bias", np.nanmean(score.errors), "MTF")
    board.higher(f"{name}: share within two sd", score.within_two_sd, target=covered)
    # Neither a wide sd nor leaving the hard places empty must pass for accuracy.
    board.lower(f"{name}: median sd", np.median(score.sd[known]), "MTF", target=sd)
    board.higher(f"{name}: share of the field filled", score.reported, target=filled)


def post_fields(board, name, errors, filled, mean_error=0.004):
    """Of several lenses, each with its errors and their sd."""
    error, sd = np.abs(np.swapaxes(errors, 0, 1))
    known = np.isfinite(error)
    board.lower(f"{name}: mean error", error[known].mean(), "MTF", target=mean_error)
    board.lower(f"{name}: mean error of the worst", max(map(np.nanmean, error)), "MTF")
    board.higher(f"{name}: share within two sd", np.mean(error[known] <= 2 * sd[known]), target=0.9)
    board.lower(f"{name}: median sd", np.median(sd[known]), "MTF")
    board.higher(f"{name}: share of the field filled", known.mean(), target=filled)
