"""The names in a run's folder. Jobs that only look for runs need not load the journal's schema."""

from pathlib import Path

JOURNAL_NAME = "journal.jsonl"
FRAMES_FOLDER = "frames"
ESTIMATE_FOLDER = "estimate"  # the result of a run's photographs


def is_run(folder: Path) -> bool:
    return (folder / JOURNAL_NAME).is_file()
