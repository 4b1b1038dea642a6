from pathlib import Path

import pytest

from mtflab.core.errors import InputError
from mtflab.frames.apertures import StatedApertures


@pytest.mark.parametrize(
    ("given", "path", "expected"),
    [
        (2.8, "a.tif", (2.8, False)),
        ("T 2,1", "a.tif", (2.1, True)),
        ("from-names", "Nokton f1.4/F5,6/nokton_f1.4_001.tif", (5.6, False)),
        ("from-names", "50mm f1.4/lens_f8_001.tif", (8, False)),
        ("from-names", "day 1/t_2.1/stack.tif[3]", (2.1, True)),
        ("from-names", "shift12/ref2.tif", None),
        (["from-names", "4"], "day 1/a.tif", (4, False)),
        (["Wide/=2", "narrow=8", "4"], "wide/a.tif", (2, False)),
        ({"IMG_00[1-3]": 2, "IMG_004.tif": 8}, "card/img_002.tif", (2, False)),
        ({"a/open": 2, "b/open": 4, "stack.tif": 8}, "b/open/1.tif", (4, False)),
        ({"stack.tif": 8}, "stack.tif[2]", (8, False)),
    ],
)
def test_a_frames_aperture(given, path, expected):
    assert StatedApertures.parse(given).of(Path(path)) == expected


@pytest.mark.parametrize(
    ("given", "path", "cause"),
    [
        ("from-names", "f2_8/a.tif", "several apertures"),
        ("from-names", "lens_f1.4_at_f4.tif", "several apertures"),
        ("from-names", "a.tif", "finds no name"),
        (["2", "4"], "a.tif", "given twice"),
        (["wid=2"], "wide/a.tif", "names 'wid'"),
        (["wide=2", "a=4"], "wide/a.tif", "more than one"),
    ],
)
def test_what_is_ambiguous_or_fits_nothing_is_refused(given, path, cause):
    with pytest.raises(InputError, match=cause):
        StatedApertures.parse(given).check_used([Path(path)])
        StatedApertures.parse(given).of(Path(path))
