"""The priors of one table's classes in another table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from dredist.encoding.encoder import Encoder
from dredist.engine.moments import add_each, table_moments
from dredist.engine.passes import reduce_blocks
from dredist.engine.sampling import subsample, take_rows
from dredist.errors import InputError
from dredist.fitting.classes import SAMPLED_PER_CLASS, Classes
from dredist.fitting.pair import SAMPLE_ROWS, EncodedPair, encode_pair
from dredist.kernel.basis import Basis, accumulate, float32_suffices
from dredist.kernel.centers import place_centers, typical_distance
from dredist.kernel.moments import Moments
from dredist.kernel.threads import single_threaded_blas
from dredist.solve.lsdd import Overlap
from dredist.solve.priors import Mixture, misfit, steadiest
from dredist.tables.names import listing
from dredist.tables.table import Block, Table
from dredist.types import Names

MIN_CLASS_ROWS = 5
_WIDTHS = 2.0 ** np.arange(-2, 1.5, 0.5)
_MISFIT_FROM = 0.02
_VAGUE_FROM = 0.8


@dataclass(frozen=True, eq=False)
class PriorFit:
    classes: Classes
    priors: np.ndarray
    intervals: np.ndarray
    misfit: float
    misfit_p_value: float
    pair: EncodedPair
    """The target, then the training table."""

    @property
    def fits(self) -> bool:
        return not (self.misfit > _MISFIT_FROM and self.misfit_p_value < 0.05)

    @property
    def cautions(self) -> list[str]:
        said = []
        if not self.fits:
            said.append(
                f"No mixture of the classes fits {self.pair.tables[0].name} (misfit {self.misfit:.2f}, on a scale from "
                "0 to 1). It holds a new class, or the classes themselves have changed, so do not rely on these priors."
            )
        if (vague := np.ptp(self.intervals, axis=1) > _VAGUE_FROM).any():
            names = listing(np.array(self.classes.spellings)[vague].tolist(), 5)
            said.append(
                f"The columns hardly tell classes {names} apart, so their priors are little more than a guess."
            )
        return said


def fit_priors(
    tables: Sequence[Table],
    classes: Classes,
    rng: np.random.Generator,
    columns: Names | None = None,
    exclude: Names | None = None,
) -> PriorFit:
    """``tables`` are the training table and the target. The width is chosen on samples; every row is then summed."""
    train, target = tables
    _require_rows(classes, target)
    pair = encode_pair([target, train], "robust", rng, columns, exclude)
    target_sample = pair.x[0][rng.permutation(len(pair.x[0]))[: 2 * SAMPLED_PER_CLASS]]
    groups = [*_class_samples(pair, classes), target_sample]
    with single_threaded_blas():
        pooled = np.vstack(groups)
        wanted, affordable = max(128, len(groups) + 32), max(len(pooled) // 2, len(groups))
        centers = place_centers(pooled, min(wanted, affordable), rng)
        sigmas = typical_distance(pooled, centers) * _WIDTHS
        *sampled, sampled_target = [accumulate(x, centers, sigmas.tolist()) for x in groups]
        overlaps = [Overlap.of(Basis(centers, sigma)) for sigma in sigmas]
        width, mixture = steadiest(sampled, sampled_target, overlaps)
        checks = [
            misfit([rows[w] for rows in sampled], sampled_target[w], mixture.priors)
            for w in range(0, len(sigmas), 2)
        ]
    if len(pooled) < train.rows + target.rows:
        mixture = _mixture_of_every_row(pair, classes, Basis(centers, sigmas[width]), overlaps[width])
    effects, p_values = zip(*checks, strict=True)
    effect, p_value = max(effects), min(1.0, len(checks) * min(p_values))
    return PriorFit(classes, mixture.priors, mixture.intervals(), effect, p_value, pair)


def _mixture_of_every_row(pair: EncodedPair, classes: Classes, basis: Basis, overlap: Overlap) -> Mixture:
    target, train = pair.tables
    is_quick = train.rows > SAMPLE_ROWS and float32_suffices(basis.centers, basis.sigma)
    dtype = np.float32 if is_quick else np.float64
    context = (pair.encoder, classes, basis, dtype)
    by_class = reduce_blocks(train, _class_moments, context, label="Summing kernels", merge=add_each)
    of_target = table_moments(target, pair.encoder, basis.centers, [basis.sigma], dtype)
    with single_threaded_blas():
        return steadiest([[rows] for rows in by_class], of_target, [overlap])[1]


def _require_rows(classes: Classes, target: Table) -> None:
    if (scarce := classes.counts < MIN_CLASS_ROWS).any():
        names = listing(np.array(classes.spellings)[scarce].tolist())
        raise InputError(
            f"{classes.label.title} has too few rows of class {names}: each class needs at least {MIN_CLASS_ROWS}. "
            "Label more rows, merge the class with another, or filter it out."
        )
    if target.rows < MIN_CLASS_ROWS:
        raise InputError(
            f"Class priors need at least {MIN_CLASS_ROWS} rows, and {target.name} has {target.rows}."
        )


def _class_samples(pair: EncodedPair, classes: Classes) -> list[np.ndarray]:
    quota = max(200, SAMPLE_ROWS // len(classes.counts))
    chosen = [np.sort(subsample(positions, quota)) for positions in classes.positions]
    if pair.samples[1].is_whole:
        return [pair.x[1][positions] for positions in chosen]
    sample = take_rows(pair.tables[1], pair.encoder.names, np.sort(np.concatenate(chosen)), label="Sampling")
    x = pair.encoder.encode(sample.data, np.float64)
    return [x[np.searchsorted(sample.positions, positions)] for positions in chosen]


def _class_moments(block: Block, context: tuple[Encoder, Classes, Basis, DTypeLike]) -> list[Moments]:
    encoder, classes, basis, dtype = context
    total = [Moments.zeros(len(basis.centers))] * len(classes.counts)
    for run in block.runs([*encoder.names, *classes.label.columns]):
        codes = classes.codes(classes.label.read(run.data, run.offset)[0])
        for x in encoder.encode_in_slices(run.data, dtype):
            mine, codes = codes[: len(x)], codes[len(x) :]
            for code in np.flatnonzero(np.bincount(mine)):
                total[code] += basis.moments(x.T.compress(mine == code, axis=1).T)
    return total
