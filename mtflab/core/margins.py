"""The one way in which uncertainty is stated to people: ± two standard deviations, rounded up."""

import math
from collections.abc import Iterable

MARGIN_SDS = 2
MEANING = "± is two standard deviations"


def plus_minus(value: float, sd: float, unit: str = "", signed: bool = False) -> str:
    """`32 ± 4 µm`. The margin decides how many decimals there are. Unless `signed`, it gives the size."""
    half_width = max(MARGIN_SDS * sd, 1e-4)
    decimals = max(0, -math.floor(math.log10(half_width / 2)))
    shown = f"{round(value, decimals) + 0.0:+.{decimals}f}" if signed else f"{abs(value):.{decimals}f}"
    return f"{shown} ± {_rounded_up(half_width, decimals)} {unit}".rstrip().replace("-", "−")


def margin(sds: Iterable[float], decimals: int, one_sided: bool = False) -> str:
    """`±0.012`, for a table: it covers all of `sds`. A lower bound has no upper margin."""
    known = [sd for sd in sds if math.isfinite(sd)]
    if not known:
        return ""
    size = _rounded_up(MARGIN_SDS * max(known), decimals)
    return f"−{size}, +?" if one_sided else f"±{size}"


def _rounded_up(half_width: float, decimals: int) -> str:
    """So that it never reads as zero."""
    return f"{math.ceil(half_width * 10**decimals - 1e-6) / 10**decimals:.{decimals}f}"
