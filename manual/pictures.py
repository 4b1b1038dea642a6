"""Small PNGs of reports and sheets. A report needs the program `chromium`, and a sheet `pdftoppm`."""

import os
import subprocess
import tempfile
from pathlib import Path

from PIL import Image

_SCREEN_PX = (1000, 790)
_COLOURS = 128


def write_picture(source: Path, path: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if source.suffix == ".html":
            source = _first_screen(source, Path(scratch))
        elif source.suffix == ".pdf":
            subprocess.run(["pdftoppm", "-png", "-singlefile", source, Path(scratch, "page")], check=True)
            source = Path(scratch, "page.png")
        with Image.open(source) as opened:
            picture = opened.convert("RGB")
    picture.thumbnail((_SCREEN_PX[0], _SCREEN_PX[0]), Image.Resampling.LANCZOS)
    picture.quantize(_COLOURS, dither=Image.Dither.NONE).save(path, optimize=True)


def _first_screen(page: Path, scratch: Path) -> Path:
    shot, (width, height) = scratch / "screen.png", _SCREEN_PX
    options = ["--headless", "--disable-gpu", "--hide-scrollbars", "--no-first-run", "--disable-quic"]
    options += ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    if os.geteuid() == 0:  # Chromium has no sandbox for root
        options.append("--no-sandbox")
    options += [f"--user-data-dir={scratch}", f"--window-size={width},{height}", f"--screenshot={shot}"]
    subprocess.run(["chromium", *options, page.as_uri()], check=True, capture_output=True)
    return shot
