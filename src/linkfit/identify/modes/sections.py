"""The search over a whole band. A long one is cut into overlapping sections, so that the work grows
only as the number of modes.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np

from linkfit.identify.hum import hum_among
from linkfit.identify.modes.lines import Lines
from linkfit.identify.modes.poles import PoleFit, Poles
from linkfit.identify.modes.search import Search
from linkfit.identify.modes.spectra import Band

COARSE = 0.1  # Lines are merged while they differ by this share, which errs by its square over 3.
_CORE, _MARGIN = 150, 40  # Merged lines of a section, and those on each side that it sees too.
_BLURRED, _FAR_STRONGER = 2.0, 100.0  # Lines, and a ratio of evidence.
_WHOLE = 360  # So many are searched at once.
_FEW_POLES, _FEW_LINES = 20, 1500  # With no more, the sections' poles are fitted together again.


@dataclass(frozen=True, eq=False)
class Section:
    """A `search` and its `fit`, whose poles count within the `core` (Hz)."""

    search: Search
    fit: PoleFit
    core: Band

    def owns(self, poles: Poles) -> np.ndarray:
        return (poles.hertz >= self.core[0]) & (poles.hertz < self.core[1])

    @property
    def own_poles(self) -> Poles:
        return self.fit.poles[self.owns(self.fit.poles)]


def searched(
    whole: Search, spared: Sequence[float], advance: Callable[[float], None]
) -> tuple[list[Section], list[float]]:
    """The sections of a search, and the tones of hum (Hz), which are none of those `spared`.

    `advance` is told of each share of the work that is done.
    """
    lines = whole.lines
    whole = replace(whole, lines=lines.merged(COARSE))
    sections = _sections(whole, advance)
    tones = _hum(sections, lines, spared)
    if tones:
        whole = replace(whole, lines=lines.without_tones(tones).merged(COARSE))
    own = reduce(add, (section.own_poles for section in sections))
    if len(own) <= _FEW_POLES and len(whole.lines) <= _FEW_LINES and len(sections) > 1:
        return [_grown(whole, _without(own, tones, lines), (0.0, np.inf))], tones
    for k, section in enumerate(sections):
        low, high = section.search.lines.band
        if any(low <= tone <= high for tone in tones):
            search = replace(whole, lines=whole.lines.within(low, high))
            sections[k] = _grown(search, _without(section.fit.poles, tones, lines), section.core)
    return sections, tones


def _grown(search: Search, start: Poles, core: Band) -> Section:
    fit = search.grown(search.without_weak(search.fitted(start)))
    return Section(search, search.with_sharp(fit), core)


def _sections(whole: Search, advance: Callable[[float], None]) -> list[Section]:
    lines, found, low = whole.lines, list[Section](), 0.0
    count = 1 if len(lines) <= _WHOLE else -(-len(lines) // _CORE)
    edges = np.linspace(0, len(lines), count + 1).astype(int)
    for first, last in zip(edges[:-1], edges[1:], strict=True):
        search = replace(whole, lines=lines.part(slice(max(first - _MARGIN, 0), last + _MARGIN)))
        section = _grown(search, Poles.at(np.empty(0), lines.outputs), (low, np.inf))
        if last < len(lines):  # The next takes over where no pole is near.
            choices = lines.centres[last - _MARGIN // 2 : last + _MARGIN // 2]
            peaks = section.fit.poles.hertz[section.fit.poles.damping < 0.05]
            high = choices[np.abs(choices - peaks[:, None]).min(axis=0, initial=np.inf).argmax()]
            section, low = replace(section, core=(low, high)), high
        found.append(section)
        advance(1 / count)
    return found


def _hum(sections: Sequence[Section], lines: Lines, spared: Sequence[float]) -> list[float]:
    poles = reduce(add, (section.own_poles for section in sections))
    parts = [np.array([s.fit.evidence, s.fit.clearest])[:, s.owns(s.fit.poles)] for s in sections]
    evidence, hertz = np.hstack([*parts, *(s.search.spikes(s.fit) for s in sections)])
    spacing = lines.line_width(2j * np.pi * hertz) / (2 * np.pi)
    widths = np.pad(poles.decay / (2 * np.pi), (0, len(hertz) - len(poles)))
    is_hum = hum_among(hertz, widths, spacing)
    # Within a line or two of a stronger and sharp mode, a tone cannot be told from its misfit.
    sharp = np.flatnonzero(((widths < spacing) & ~is_hum)[: len(poles)])
    for k in np.flatnonzero(is_hum):
        beside = sharp[np.abs(hertz[sharp] - hertz[k]) < _BLURRED * spacing[k]]
        is_hum[k] = not (evidence[beside] > _FAR_STRONGER * evidence[k]).any()
    tones: list[float] = []
    for k in np.flatnonzero(is_hum)[np.argsort(-evidence[is_hum])]:
        if not np.isclose(hertz[k], [*spared, *tones], 0.02, spacing[k]).any():
            tones.append(float(hertz[k]))
    return sorted(tones)


def _without(poles: Poles, tones: Sequence[float], lines: Lines) -> Poles:
    """Without the poles that stood for the `tones`."""
    line = lines.line_width(poles.values)
    reach = 2 * line + 3 * poles.spread.imag * poles.values.imag
    apart = np.abs(poles.values.imag - 2 * np.pi * np.array(tones)[:, None])
    return poles[~((apart < reach).any(axis=0) & (poles.decay < line / 2))]
