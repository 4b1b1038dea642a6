"""What each architecture reads and predicts. Kept apart from the networks, which need PyTorch."""

from mtflab.estimation.patches import PatchFormat

COMPACT_FORMAT = PatchFormat(size_px=128, rotated=False)
# Closely spaced at first, where a halo drops the curve and where small pixels put 10 lp/mm.
COMPACT_FRACTIONS = tuple(step / 32 for step in (1, 2, 3, 4, 6, 8, 10, 12, 15, 18, 22, 27, 32))

EDGES_FORMAT = PatchFormat(size_px=128, rotated=False, reads_edges=True)

PAPER_FORMAT = PatchFormat(size_px=192, rotated=True)
PAPER_FRACTIONS = tuple(step / 12 for step in (1, 2, 3, 4, 5, 6, 7, 9))
