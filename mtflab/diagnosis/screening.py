"""One result against mtflab's own tolerances, by the same judge that applies limits."""

from collections.abc import Iterator
from dataclasses import replace

from mtflab.core.doubts import Code, Doubt
from mtflab.core.margins import MARGIN_SDS
from mtflab.diagnosis import tolerances
from mtflab.diagnosis.asked_figures import planned_apertures
from mtflab.diagnosis.figure_judge import FigureJudge, in_brackets, unless_barred, unmeasured
from mtflab.diagnosis.findings import with_margin
from mtflab.diagnosis.points import MOST_CLEAN_GLARE
from mtflab.diagnosis.readings import headline_frequency, is_blind
from mtflab.results.aberrations import Quantity
from mtflab.results.figures import SIDES
from mtflab.results.result import Result
from mtflab.results.verdict import FAIL, Figure, Judgement

PAIRS_OF_SIDES = ("left and right", "top and bottom")


def screened(result: Result) -> list[Judgement]:
    """Sharpness and symmetry at every aperture that was planned, and whatever else was measured."""
    judge = FigureJudge(result, ())
    judgements = []
    for f_number in planned_apertures(result):
        judgements += [_judged(judge, *asked) for asked in tolerances.tolerated(result, f_number)]
        judgements += _of_points(judge, f_number)
    surfaces = judge.figure_reader.diagnosis.surfaces
    if swept := next((one.f_number for one in surfaces if one.f_number), None):
        judgements.append(judge.judge(Figure("tilt"), tolerances.most_tilt_um(result, swept)))
    # One soft side lowers its pair's mean by itself, and says nothing against the other.
    is_lopsided = any(one.outcome == FAIL and one.figure.place in SIDES for one in judgements)
    if not (is_lopsided or judge.figure_reader.tilt or is_blind(result)):
        judgements += _pairs_of_sides(judge, planned_apertures(result)[0])
    return judgements


def _judged(judge: FigureJudge, figure: Figure, limit: float) -> Judgement:
    if judge.result.divided_by:
        return unmeasured(figure, limit, Doubt(Code.SENSOR_DIVIDED_OUT))
    if judge.result.provenance.method == "psf-paper" and figure.kind == "mtf":
        return unmeasured(figure, limit, Doubt(Code.PAPER_METHOD))
    return judge.judge(figure, limit)


def _of_points(judge: FigureJudge, f_number: float | None) -> Iterator[Judgement]:
    measurement = judge.figure_reader.measurement(f_number)
    if measurement and measurement.stray_light:
        yield judge.judge(Figure("glare", f_number=f_number), MOST_CLEAN_GLARE)
    if measurement and measurement.traits and measurement.traits.coma_px:
        yield judge.judge(Figure("decentring", f_number=f_number), tolerances.MOST_AXIAL_COMA_UM)


def _pairs_of_sides(judge: FigureJudge, f_number: float | None) -> Iterator[Judgement]:
    """Only where it fails: without a sweep, tilt stays unjudged whatever this shows."""
    sides = Figure("asymmetry", "left", "right", f_number, None, headline_frequency(judge.result))
    reader, limit = judge.figure_reader.reader(sides), tolerances.PAIR_OF_SIDES_GAP
    reading = reader and reader.across_less_upright()
    if not reading or abs(reading.value) - MARGIN_SDS * reading.sd <= limit:
        return
    softer, sharper = PAIRS_OF_SIDES if reading.value < 0 else PAIRS_OF_SIDES[::-1]
    text = (
        f"The {softer} are softer than the {sharper}, at the same distance from the centre, by "
        f"{with_margin(Quantity(reading.value, reading.sd))}; the limit is {limit:g}{in_brackets(sides)}."
    )
    figure = replace(sides, place=PAIRS_OF_SIDES[0], other=PAIRS_OF_SIDES[1])
    judgement = Judgement(figure, limit, FAIL, reading.value, reading.sd, text)
    yield unless_barred(judgement, judge.doubts_about(sides))
