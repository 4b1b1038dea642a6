"""The meter that an operator watches while turning the ring."""

from mtflab.acquisition.focus.blur import CentreBlur

_SAME_SCORE = 0.012  # as a share


class PeakHold:
    def __init__(self, criterion: str) -> None:
        self._criterion = criterion
        self._blurs: list[CentreBlur] = []
        self.idle_turns = 0  # in a row, that have changed nothing

    @property
    def scores(self) -> tuple[float, ...]:
        return tuple(blur.score(self._criterion) for blur in self._blurs)

    @property
    def least_px2(self) -> float | None:
        return min((blur.mean_square_px2 for blur in self._blurs), default=None)

    def line(self, blur: CentreBlur, was_turned: bool = True) -> str:
        """Takes in a reading, and words it beside the best so far."""
        is_idle = was_turned and bool(self._blurs) and blur.is_like(self._blurs[-1 - self.idle_turns])
        self.idle_turns = self.idle_turns + 1 if is_idle else 0
        self._blurs.append(blur)
        is_radius, score = self._criterion == "rms", self.scores[-1]
        name, unit, best = (
            ("RMS radius", " px", min(self.scores)) if is_radius else ("MTF", "", max(self.scores))
        )
        verdict = (
            "the best so far" if score == best else f"{abs(score / max(best, 0.01) - 1):.0%} off the best"
        )
        # Far from focus MTF rises and falls, and only the radius shows the way.
        radius = "" if is_radius else f"; RMS radius {blur.radius_px:.2f} px"
        news = (
            ". Nothing has changed since the last frame"
            if is_idle and abs(score - self.scores[-2]) < _SAME_SCORE * max(score, 0.5)
            else ""
        )
        return f"{name} {score:.3f}{unit}, {verdict} ({best:.3f}{unit}){radius}{news}"
