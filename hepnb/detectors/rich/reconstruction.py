"""From an event's hits and measured track to its crossed PMTs and its two rings."""

from typing import NamedTuple

import numpy as np

from hepnb.detectors.rich import geometry, photons, rings
from hepnb.detectors.rich.photons import Tracks

BRIGHTEST = 5
Columns = dict[str, np.ndarray]


class Hits(NamedTuple):
    """Pixels with a signal, in the order of event and pixel. `origin` is truth, for displays."""

    event: np.ndarray
    pixel: np.ndarray
    pe: np.ndarray
    origin: np.ndarray


class Reconstruction:
    """Both rings of each event. Arrays hold a value per event, or per hit where they say so."""

    def __init__(self, tracks: Tracks, hits: Hits) -> None:
        self.tracks, self.hits, self.n = tracks, hits, len(tracks.x)
        event, self.points = hits.event, geometry.PIXEL_CENTRES[hits.pixel]
        self.width = geometry.HIT_RESOLUTION[tracks.radiator]
        drop = (geometry.LAYOUT.height + tracks.thickness) / tracks.direction[:, 2]
        self.landing = (
            np.column_stack([tracks.x, tracks.y]) + drop[:, None] * tracks.direction[:, :2]
        )
        self.hit_from_track = np.hypot(*(self.points - self.landing[event]).T)

        keys, self.hit_pmt = np.unique(
            event * geometry.N_PMTS + hits.pixel // 16, return_inverse=True
        )
        self.pmt_event, self.pmt_number = np.divmod(keys, geometry.N_PMTS)
        self.pmt_pe = np.bincount(self.hit_pmt, hits.pe)
        centres = geometry.PMT_CENTRES[self.pmt_number]
        self.pmt_from_track = np.hypot(*(centres - self.landing[self.pmt_event]).T)
        self.pmt_crossed = (self.pmt_pe > 7) | ((self.pmt_pe > 2) & (self.pmt_from_track < 3.5))
        self.hit_crossed = self.pmt_crossed[self.hit_pmt]

        angles, azimuths, levers = rings.trace_back(tracks, event, self.points, geometry.LAYOUT)
        betas = 1 / (tracks.index_[event, None] * np.cos(angles))
        possible = (
            (betas > 0) & (betas < 1 + 4 * self.width[event, None]) & ~self.hit_crossed[:, None]
        )
        self.hit_betas = np.where(possible, betas, np.nan)
        start = np.searchsorted(event, np.arange(self.n + 1))
        self.clusters, self.hit_cluster, path = rings.cluster(self.hit_betas, start, self.width)
        self.in_ring, self.hit_reflected = self.hit_cluster == 0, path > 0
        self.hit_azimuth = azimuths[np.arange(len(path)), path]
        self.ring_hits, self.ring_pe = self.sum(self.in_ring), self.sum(self.in_ring * hits.pe)
        chosen = np.where(self.in_ring, betas[np.arange(len(path)), path], 0)
        self.beta = self.sum(chosen * hits.pe) / self.ring_pe
        self.hit_residual = np.where(self.in_ring, chosen - self.beta[event], 0)
        self._fit_inputs = np.where(possible, angles, np.nan), levers, start, tracks.radiator

    def fit_likelihood(self) -> None:
        """The second velocity. It is a step of its own because the selection does not need it."""
        angle, self.likelihood, self.in_lip_ring = rings.likelihood_fit(*self._fit_inputs)
        self.beta_lip = 1 / (self.tracks.index_ * np.cos(angle))

    def sum(self, per_hit: np.ndarray) -> np.ndarray:
        return np.bincount(self.hits.event, per_hit, self.n)

    def sum_pmts(self, per_pmt: np.ndarray) -> np.ndarray:
        return np.bincount(self.pmt_event, per_pmt, self.n)

    def largest(self, event: np.ndarray, values: np.ndarray) -> np.ndarray:
        result = np.zeros(self.n)
        np.maximum.at(result, event, values)
        return result

    def brightest(self, name: str, per_pmt: np.ndarray, absent: float) -> Columns:
        order = np.argsort(self.pmt_event - self.pmt_pe / (1 + self.pmt_pe.max()), kind="stable")
        rank = np.arange(len(order)) - np.searchsorted(self.pmt_event, self.pmt_event)
        table = np.full((BRIGHTEST + 1, self.n), absent, float)
        table[rank.clip(max=BRIGHTEST), self.pmt_event] = per_pmt[order]
        return {f"{name}_{k + 1}": table[k] for k in range(BRIGHTEST)}

    def expected(self, beta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        tracks = self.tracks._replace(beta=np.nan_to_num(beta, nan=1.0))
        return photons.expected(tracks, geometry.LAYOUT)
