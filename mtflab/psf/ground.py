"""The dark ground between a pointing's points: cleared of banding and ghosts, and read for haze."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from mtflab.artefacts.banding import is_banded, remove_banding
from mtflab.artefacts.ghost import Ghost, find_ghost
from mtflab.artefacts.opaque_patches import PatchedPanel, find_patches
from mtflab.artefacts.veil import SCALE_ERROR, Glare, Veil
from mtflab.core.arrays import Array
from mtflab.core.channels import leading_channel
from mtflab.core.doubts import Code, Doubt
from mtflab.psf.findings import Findings
from mtflab.psf.pointing import Pointing
from mtflab.psf.stack import Stack
from mtflab.results.budget import widened, widened_by_share
from mtflab.results.terms import Term
from mtflab.stats.neighbours import nearest

_LEAST_BANDING_RADIUS_PX = 20
_MOST_GROUND = 0.5  # of the range, in an exposure that it is read from
_NEIGHBOURS = 21
_GHOST_ERROR = 0.6  # of its share: whether a ghost lowers contrast depends on the scene


class GhostAndGlare(NamedTuple):
    """What one pointing's ground showed."""

    ghost_share: float
    glare: Glare | None


class DarkGround:
    def __init__(self, pointing: Pointing) -> None:
        self.ghost_share = 0.0
        self.veil: Veil | None = None
        self._pointing, self._is_first = pointing, True
        self._ghost: Ghost | None = None
        self._panel: PatchedPanel | None = None

    def clear(self, stack: Stack) -> Array:
        """In place, longest exposure first. Returns the sd that banding leaves in each window's level."""
        pointing, image = self._pointing, stack.total
        centres_px = pointing.centres_px + stack.mean_shifts_px(pointing.centres_px)
        radius_px = max(pointing.radius_px, _LEAST_BANDING_RADIUS_PX)
        unband = partial(remove_banding, centres_px=centres_px, radius_px=radius_px, noise_sd=stack.noise_sd)
        if pointing.panel and self._is_first:
            self._ghost = find_ghost(image, centres_px, pointing.panel.spacing_px)
            if pointing.is_even:  # the veil's model has one spacing
                self._panel = find_patches(image, pointing.panel, centres_px, pointing.sensor)
        self._is_first = False
        if self._ghost:
            self.ghost_share = self._ghost.share(image, centres_px)  # the shortest exposure clips least
            if pointing.is_even:  # or it lies elsewhere in each cell
                self._ghost.blank(image, centres_px)
        if self._panel and self.veil:
            self.veil.follow(self._levels(self._panel, image, stack))
        elif self._panel:
            self.veil = self._veil_of(self._panel, image, stack)
            if self.veil and is_banded(image, centres_px, radius_px, stack.noise_sd):
                # The bands are read with the patches filled in, or they would take part of the dips along.
                self.veil.fill(cleared := image.copy())
                unband(cleared, keeps_slow=True)
                self.veil.fill(cleared, -1)
                self.veil = self._veil_of(self._panel, cleared, stack)
        if self.veil:
            self.veil.fill(image)
        return unband(image)

    def _levels(self, panel: PatchedPanel, image: Array, stack: Stack) -> tuple[Array, Array]:
        levels, noise_sd = panel.ground(image, self._pointing.sensor, stack.noise_sd)
        return levels - len(stack.registrations) * stack.black.mean(), noise_sd

    def _veil_of(self, panel: PatchedPanel, image: Array, stack: Stack) -> Veil | None:
        pointing, ground = self._pointing, self._levels(panel, image, stack)
        if np.median(ground[0]) > _MOST_GROUND * len(stack.registrations) * (
            stack.white - stack.black.mean()
        ):
            return None
        # Beside the tape's edge, detection takes some of the film's glow for a point's light.
        rough = np.median(pointing.brightness[nearest(pointing.centres_px, _NEIGHBOURS)], axis=1)
        return Veil(panel, pointing.sensor, ground, stack.level, pointing.balance, rough)


def with_stray_light(findings: Findings, strays: Sequence[GhostAndGlare]) -> Findings:
    """Of several pointings, the one that measured the glare best counts."""
    if glares := [stray.glare for stray in strays if stray.glare]:
        findings = _veiled(
            findings, min(glares, key=lambda one: one.uncounted[leading_channel(one.uncounted)].sd)
        )
    if (share := max((stray.ghost_share for stray in strays), default=0)) <= 0:
        return findings
    fields = widened_by_share(findings.fields, Term.GHOST, _GHOST_ERROR * share)
    return replace(findings, fields=fields, doubts=(*findings.doubts, Doubt(Code.GHOST, {"share": share})))


def _veiled(findings: Findings, glare: Glare) -> Findings:
    """Glare lowers the MTF alike at every frequency but 0."""
    fields, samples = {}, {}
    for channel, own in findings.samples.items():
        share = glare.uncounted[channel]
        kept = np.where(own.frequencies_lp_mm > 0, 1 / (1 + share.value), 1).astype(np.float32)
        samples[channel] = replace(own, value=own.value * kept, sd=own.sd * kept)
        if field := findings.fields.get(channel):
            planes = {name: getattr(field, name) * kept for name in ("value", "sd_random", "sd_systematic")}
            sd = planes["value"] * kept * np.hypot(share.sd, SCALE_ERROR * share.value)
            fields[channel] = widened(replace(field, **planes), Term.HAZE, sd, most_sd=1)
    return replace(findings, fields=fields, samples=samples, stray_light=glare.stray_light)
