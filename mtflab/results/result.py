"""What one camera, lens and focal length measured, and how.

A new field of plain data (numbers, text, tuples, dicts and dataclasses of those) is stored with no further
code. Give it a default, so that older files still load. Fields that hold arrays belong in `layout.py`.
"""

import functools
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mtflab import __version__
from mtflab.core.doubts import Doubt, Effect
from mtflab.core.focuser_facts import FocuserFacts
from mtflab.core.identity import Identity
from mtflab.core.units import Frequencies
from mtflab.frames.frame import Sensor
from mtflab.results.aberrations import Aberrations
from mtflab.results.answer import Answer
from mtflab.results.bracket import FocusBracket
from mtflab.results.focus import FocusCurve
from mtflab.results.horizontal_vertical import HorizontalVertical
from mtflab.results.mtf import DEFAULT_FREQUENCIES_LP_MM, MtfField, MtfSamples
from mtflab.results.planned import Planned
from mtflab.results.psfs import Lattice, PsfSet
from mtflab.results.reticle import ReticleUse
from mtflab.results.stars import StarShapes
from mtflab.results.stray_light import StrayLight
from mtflab.results.verdict import Verdict

if TYPE_CHECKING:
    import xarray

    from mtflab.report.standalone import StandaloneChart

# Missed focus, shake and soft subjects lower an estimate, and two scenes may suffer alike by chance.
SCENES_TO_FAIL = 3


@dataclass(frozen=True)
class Provenance:
    method: str  # "psf", "psf-paper", "estimate" or "edges"
    created_at: str  # ISO 8601 with offset
    operator: str | None = None
    note: str | None = None
    taken_at: str | None = None  # the first frame, by the camera's clock
    distance_mm: float | None = None  # from the sensor to the target
    distance_source: str | None = None
    settings: dict[str, Any] = field(default_factory=dict, repr=False)  # JSON: protocol, bench, options
    mtflab_version: str = __version__
    recorded_at: str | None = None  # the first frame, by the run's journal
    focuser: FocuserFacts | None = None  # of the run's bench
    collimator_mm: float | None = None  # its focal length. With one, the target was at infinity

    @property
    def when(self) -> str:
        """When the frames were taken. A camera's clock is often unset, so the journal's comes first."""
        return self.recorded_at or self.taken_at or self.created_at

    @property
    def moment(self) -> tuple[datetime, datetime]:
        """Sorts results by `when`, and then by their analysis. A camera's clock is taken to be local."""
        taken, analysed = map(datetime.fromisoformat, (self.when, self.created_at))
        return taken.replace(tzinfo=taken.tzinfo or analysed.tzinfo), analysed


@dataclass(frozen=True)
class FrameUse:
    """One input file, and what became of it."""

    name: str
    exposure_s: float | None = None
    left_out_because: str | None = None


@dataclass(frozen=True)
class Measurement:
    """One aperture at one focus.

    Attributes
    ----------
    f_number : float or None
    focus_steps : int
        From nominal focus. In a bracket they number its positions.
    fields : dict of str to MtfField
        By channel: `red`, `green`, `blue` or `mono`.
    samples : dict of str to MtfSamples
        By channel, the readings that the field was fitted to.
    psfs : PsfSet or None
    stars : StarShapes or None
        Where the points are no panel's.
    frames : tuple of FrameUse
    traits : Aberrations or None
        Distortion, vignetting, lateral colour and axial coma. Stored files know them by this name.
    """

    f_number: float | None
    fields: dict[str, MtfField]
    samples: dict[str, MtfSamples]
    focus_steps: int = 0  # from nominal focus
    frames: tuple[FrameUse, ...] = ()
    psfs: PsfSet | None = None
    lattice: Lattice | None = None
    notes: tuple[str, ...] = ()
    traits: Aberrations | None = None
    doubts: tuple[Doubt, ...] = ()  # their scope is this measurement, or zones of it
    stray_light: StrayLight | None = None  # where the panel has opaque patches
    reticle: ReticleUse | None = None  # where the points are those of a reticle at many pointings
    # Of an estimate, by zone: how many independent scenes show there what the chart does.
    agreeing_scenes: dict[str, int] = field(default_factory=dict)
    working_f_number: float | None = None  # of a close-up, where it differs from the marked one
    stars: StarShapes | None = None
    horizontal_vertical: HorizontalVertical | None = None  # of an upright grid or a checkerboard

    def __repr__(self) -> str:
        from mtflab.results import browsing

        return browsing.measurement_repr(self)


@dataclass(frozen=True, eq=False)  # arrays have no one answer to ==
class Result:
    """What one lens measured, on one camera and at one focal length. A notebook draws its chart.

    Attributes
    ----------
    measurements : tuple of Measurement
        One for each aperture and focus. `measurement` and `field` look them up.
    identity, sensor, provenance
        Which lens on which camera; the frames' size and pitch; and how it was measured.
    frequencies_lp_mm : tuple of float
        Those that are charted. The fields hold every frequency up to Nyquist.
    warnings, notes : tuple of str
        The reasons to doubt the figures, and what else a reader must know.
    """

    provenance: Provenance
    identity: Identity
    sensor: Sensor
    measurements: tuple[Measurement, ...]
    frequencies_lp_mm: tuple[float, ...] = DEFAULT_FREQUENCIES_LP_MM  # those charted and tabulated
    focus_curves: tuple[FocusCurve, ...] = ()
    notes: tuple[str, ...] = ()  # what a reader must know; shown at the top of the report
    doubts: tuple[Doubt, ...] = ()  # besides those of the measurements
    reference: "Result | None" = None  # the same lens by a better method, to be shown beside this one
    divided_by: str | None = None  # the stated sensor MTF that every value was divided by, in words
    verdict: Verdict | None = None  # of the lens, against the limits of the run's protocol
    planned: Planned = field(default_factory=Planned)
    brackets: tuple[FocusBracket, ...] = ()  # the sweeps that were made without a drive

    @property
    def at_nominal_focus(self) -> list[Measurement]:
        return [measurement for measurement in self.measurements if measurement.focus_steps == 0]

    @property
    def all_doubts(self) -> list[Doubt]:
        """Its own and its measurements', each once."""
        scoped = (
            replace(doubt, f_number=one.f_number, of_sweep=doubt.of_sweep or one.focus_steps != 0)
            for one in self.measurements
            for doubt in one.doubts
        )
        return list({repr(doubt): doubt for doubt in (*self.doubts, *scoped)}.values())

    @property
    def warnings(self) -> tuple[str, ...]:
        """The reasons to doubt the figures, in words."""
        return tuple(dict.fromkeys(one.text for one in self.all_doubts if one.effect != Effect.UNCHECKED))

    @property
    def unchecked(self) -> tuple[str, ...]:
        """What could not be tested, in words."""
        return tuple(dict.fromkeys(one.text for one in self.all_doubts if one.effect == Effect.UNCHECKED))

    # What follows is for users, and hands over to modules that are built on this one.

    @functools.cached_property
    def answer(self) -> Answer:
        """Whether the lens is sound, what matters about it, and what to do next. It heeds `verdict`."""
        from mtflab.diagnosis.answering import answer_of

        return answer_of([self], self.verdict)

    def measurement(self, aperture: float | str | None = None, focus_steps: int = 0) -> Measurement:
        """Look up one aperture.

        Parameters
        ----------
        aperture : float or str, optional
            Such as 2.8 or `f/2.8`. It may be left out if there is only one.
        focus_steps : int
            A place in a sweep through focus.

        Raises
        ------
        InputError
            If there is no such measurement. It lists those that there are.
        """
        from mtflab.results import browsing

        return browsing.find_measurement(self, aperture, focus_steps)

    def field(
        self, aperture: float | str | None = None, channel: str | None = None, focus_steps: int = 0
    ) -> MtfField:
        """Look up the MTF of one aperture and channel.

        Parameters
        ----------
        aperture, focus_steps
            As for `measurement`.
        channel : str, optional
            `red`, `green`, `blue` or `mono`. By default green, or else the first.
        """
        from mtflab.results import browsing

        measurement = self.measurement(aperture, focus_steps)
        return measurement.fields[browsing.find_channel(measurement, channel)]

    def chart(
        self,
        aperture: float | str | None = None,
        channel: str | None = None,
        focus_steps: int = 0,
        *,
        frequencies: Frequencies | None = None,
        corner: str | None = None,
    ) -> "StandaloneChart":
        """Draw MTF against image height, as the report does.

        Parameters
        ----------
        aperture, channel, focus_steps
            As for `field`.
        frequencies : list of float, optional
            In lp/mm. By default `frequencies_lp_mm`.
        corner : str, optional
            Such as `top left`, for that diagonal. By default the mean round the centre.

        Returns
        -------
        StandaloneChart
            A notebook shows it, and its `save` writes an SVG or a PNG file.
        """
        from mtflab.report.notebook import result_chart

        return result_chart(self, self.measurement(aperture, focus_steps), channel, frequencies, corner)

    def to_xarray(self, *, frequencies: Frequencies | None = None, sweeps: bool = True) -> "xarray.Dataset":
        """The fitted MTF on labelled axes, with one entry on the `lens` axis. See `mtflab.to_xarray`."""
        from mtflab.results.stacking import stacked_dataset

        return stacked_dataset([self], frequencies, sweeps)

    def save(self, out: str | Path) -> Path:
        """Write the result and its report in the folder `out`, and return it. See `mtflab.save`."""
        from mtflab.jobs.saving import save

        return save(self, out)[0]

    def __repr__(self) -> str:
        from mtflab.results import browsing

        return browsing.result_repr(self)

    def _repr_html_(self) -> str:
        from mtflab.report.notebook import result_html

        return result_html(self)
