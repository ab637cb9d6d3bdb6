"""The published detector: uLSIF's ratio of reference to data on Gaussian kernels, and nothing else."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from dredist.detector.counting import sum_tables
from dredist.detector.folding import FOLDS
from dredist.detector.layout import Layout
from dredist.detector.scorer import Scorers
from dredist.detector.sides import Side, for_each_fold, learn_tails
from dredist.kernel.basis import Basis
from dredist.kernel.centers import place_centers, typical_distance
from dredist.kernel.moments import Moments
from dredist.solve.tails import Part, Tails
from dredist.solve.ulsif import RatioProblem

_CENTERS = 128
_TUNING_ROWS = 8000
# Multiples of the typical distance, and of H's mean eigenvalue.
_SIGMAS, _LAMS = 2.0 ** np.arange(-3, 1.1, 0.5), np.logspace(-3, 2, 6)


@dataclass(frozen=True, eq=False)
class KernelScorer:
    layout: Layout
    basis: Basis
    theta: np.ndarray
    tails: Tails

    def __call__(self, x: np.ndarray) -> np.ndarray:
        ratio = self.basis.project(x, self.theta)
        return np.array([self.tails(_strangeness(ratio))[0], ratio])


@dataclass(frozen=True, eq=False)
class _Kernels:
    basis: Basis

    def zeros(self) -> Moments:
        return Moments.zeros(len(self.basis.centers))

    def add(self, total: Moments, x: np.ndarray, _: object) -> Moments:
        return total + self.basis.moments(x)


def fit_kernels(sides: Sequence[Side], layouts: Sequence[Layout], rng: np.random.Generator) -> Scorers:
    """The width is chosen by leave-one-out loss on the samples, and lam by the same loss over every row."""
    bases = [_place(layout.encoder.encode(sides[0].placing_rows(k)), rng) for k, layout in enumerate(layouts)]
    encoded = (layouts[0].encoder.encode(side.free_rows()) for side in sides)
    rows = [x[:: max(1, len(x) // _TUNING_ROWS)] for x in encoded]

    def designs(sigma: float) -> list[np.ndarray]:
        return [replace(bases[0], sigma=sigma).design(x) for x in rows]

    least = [_losses(pair, *map(Moments.of, pair)).min() for pair in map(designs, _SIGMAS)]
    sigma = float(_SIGMAS[np.argmin(least)])
    bases = [replace(basis, sigma=sigma) for basis in bases]
    sums, _ = sum_tables(sides, layouts, [_Kernels(basis) for basis in bases])

    def totals(fold: int, without: int | None) -> list[Moments]:
        kept = ([each for k, each in enumerate(for_each_fold(table)[fold]) if k != without] for table in sums)
        return [reduce(operator.add, moments) for moments in kept]

    def solve(reference: Moments, data: Moments) -> np.ndarray:
        if not (reference.n and data.n):
            return np.zeros(len(reference.s1))
        problem = RatioProblem(reference, data, 0.0, 0)
        return problem.coefficients(lam * problem.mean_eigenvalue)

    lam, own = _LAMS[_losses(designs(sigma), *totals(0, None)).argmin()], for_each_fold(bases)
    thetas = [solve(*totals(fold, fold)) for fold in range(FOLDS)]
    tails = learn_tails(
        sides[0], layouts, lambda k, x: _strangeness(own[k].project(x, thetas[k])), [Part("ratio")]
    )
    scorers = list(map(KernelScorer, for_each_fold(layouts), own, thetas, for_each_fold(tails)))
    return Scorers(scorers, scorers, replace(scorers[0], theta=solve(*totals(0, None))))


def _place(reference: np.ndarray, rng: np.random.Generator) -> Basis:
    centers = place_centers(reference, _CENTERS, rng)
    return Basis(centers, 1.0, np.full(len(centers), typical_distance(reference, centers)))


def _losses(designs: Sequence[np.ndarray], reference: Moments, data: Moments) -> np.ndarray:
    if data.n < 2:
        return np.zeros(len(_LAMS))
    problem = RatioProblem(reference, data, 0.0, 0)
    return problem.loocv(designs[0], designs[1], _LAMS * problem.mean_eigenvalue)


def _strangeness(ratio: np.ndarray) -> np.ndarray:
    return -np.log(ratio[None] + np.float32(1e-20))
