"""What a focus search saw, and the defocus that it left."""

from dataclasses import dataclass, field

from mtflab.core.margins import plus_minus


@dataclass(frozen=True)
class FocusCurve:
    """A search's frames at the working aperture, in the order taken. The last confirms the focus."""

    criterion: str  # "rms" (radius in px, least is best) or "mtf" (most is best)
    f_number: float | None
    steps: tuple[float, ...]  # where each frame's blur places it, in drive steps from the start
    scores: tuple[float, ...]
    fit_steps: tuple[float, ...] = field(default=(), repr=False)  # the fitted curve, for drawing
    fit_scores: tuple[float, ...] = field(default=(), repr=False)
    frames: int | None = None  # all of them, with those that were stopped down or exposed again
    frequency_lp_mm: float | None = None  # of the MTFs here
    # Of the sensor behind the criterion's best focus. None where the f-number is unknown.
    defocus_um: float | None = None
    defocus_sd_um: float | None = None
    mtf_error: float | None = None  # the RMS of what that defocus changes in the centre's MTF
    below_peak: float | None = None  # how much higher the centre's MTF is at its peak

    @property
    def remaining(self) -> str:
        """Empty for the live meter, and for searches of format version 1."""
        if self.mtf_error is None:
            return ""
        size = (
            ""
            if self.defocus_um is None
            else f" is {plus_minus(self.defocus_um, self.defocus_sd_um or 0, 'µm', signed=True)}, and"
        )
        return (
            f"The remaining defocus{size} changes the centre's MTF at {self.frequency_lp_mm:g} lp/mm "
            f"by about {self.mtf_error:.3f}."
        )
