"""The detector's kernel width and regularisation, chosen by leave-one-out loss."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from dredist.detector.layout import Layout
from dredist.detector.scorer import ratio_problem
from dredist.kernel.moments import Moments

_ROWS = 8000
# Multiples of each centre's reach, and of H's mean eigenvalue. The combined detector's grid is narrow on
# purpose: anomalies are too few to move the loss much, and a wider choice follows noise.
_GRIDS = {
    "combined": (np.array([0.7, 1.0, 1.4]), np.array([0.03, 0.1, 0.3])),
    "ulsif": (2.0 ** np.arange(-3, 1.1, 0.5), np.logspace(-3, 2, 6)),
}


@dataclass(frozen=True, eq=False)
class TuningRecord:
    sigmas: np.ndarray
    lams: np.ndarray
    losses: np.ndarray
    """Shape (sigmas, lams), on the sample."""
    sigma: float
    lam: float


@dataclass(frozen=True, eq=False)
class Tuning:
    method: str
    losses: np.ndarray
    sigma: float
    lam: float
    designs: tuple[np.ndarray, np.ndarray]
    """The sampled rows of reference and data at that width."""

    def on_every_row(self, reference: Moments, data: Moments) -> Tuning:
        """Choose lam again, now that both tables are summed."""
        lams = _GRIDS[self.method][1]
        return replace(self, lam=float(lams[_losses(self.method, self.designs, reference, data).argmin()]))

    def record(self) -> TuningRecord:
        return TuningRecord(*_GRIDS[self.method], self.losses, self.sigma, self.lam)


def tune(method: str, layout: Layout, reference: np.ndarray, data: np.ndarray) -> Tuning:
    sigmas, lams = _GRIDS[method]
    # Without data there is no ratio to tune.
    rows = [layout.whiten(x[:: max(1, len(x) // _ROWS)]) for x in (reference if len(data) else data, data)]

    def designs(sigma: float) -> tuple[np.ndarray, np.ndarray]:
        basis = layout.with_width(sigma).basis
        return basis.design(rows[0]), basis.design(rows[1])

    losses = np.array([_losses(method, pair, *map(Moments.of, pair)) for pair in map(designs, sigmas)])
    row, column = np.unravel_index(losses.argmin(), losses.shape)
    return Tuning(method, losses, float(sigmas[row]), float(lams[column]), designs(sigmas[row]))


def _losses(
    method: str, designs: tuple[np.ndarray, np.ndarray], reference: Moments, data: Moments
) -> np.ndarray:
    lams = _GRIDS[method][1]
    if data.n < 2:
        return np.zeros(len(lams))
    problem = ratio_problem(method, reference, data)
    numerator, denominator = designs if problem.numerator is reference else designs[::-1]
    return problem.loocv(numerator, denominator, lams * problem.mean_eigenvalue)
