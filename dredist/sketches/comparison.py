"""Two sketches compared: how large the shift is, how sure, and which columns made it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import chdtri

from dredist.errors import InputError
from dredist.kernel.moments import Moments
from dredist.sketches.bins import CategoryBins, NumberBins
from dredist.sketches.copies import design_effects
from dredist.sketches.sketch import Sketch
from dredist.solve import histograms, relations
from dredist.solve.divergence import Divergence, effect_interval
from dredist.solve.histograms import simes
from dredist.solve.lsdd import DifferenceProblem
from dredist.solve.views import LEVEL, SMALLEST_P, Views

# Shares of the significance level: columns one by one, their residuals, the two distances, the kernels.
_SHARES = np.array([0.45, 0.3, 0.07, 0.18])
_WITH_SAMPLED = np.array([0.4, 0.6])
_L2_RIDGE = 1e-3
_BLAMED_FROM = 0.75
_LARGE = 0.02

Sampled = Mapping[str, tuple[float, float]]
"""By column of vectors, the effect and p-value from samples of whole rows, which show what a projection drops."""


def compare(reference: Sketch, current: Sketch, sampled: Sampled | None = None) -> Comparison:
    reference.require_same_basis(current)
    for side, role in ((reference, "reference"), (current, "current data")):
        if side.rows < 2:
            raise InputError(
                f"The {role} has {side.rows} row{'s' * (side.rows != 1)}; a comparison needs at least 2."
            )
    return Comparison(reference, current, sampled or {})


@dataclass(frozen=True, eq=False)
class Comparison:
    """Each result is computed when it is first asked for."""

    reference: Sketch
    current: Sketch
    sampled: Sampled = field(default_factory=dict)

    @cached_property
    def copies(self) -> tuple[float, float]:
        """On each side, how many rows are worth one independent row."""
        return design_effects(self.reference.distinct, self.current.distinct)

    @cached_property
    def _before(self) -> Sketch:
        return self.reference.thinned(self.copies[0])

    @cached_property
    def _after(self) -> Sketch:
        return self.current.thinned(self.copies[1])

    @cached_property
    def p_value(self) -> float:
        parts = np.array([simes(views.p_values) for views in self._parts])
        p_value = simes(parts, _SHARES)
        if self.sampled:
            p_value = simes(
                np.array([p_value, simes(np.array([p for _, p in self.sampled.values()]))]), _WITH_SAMPLED
            )
        return float(np.fmin(np.maximum(p_value, SMALLEST_P), 1))

    @cached_property
    def effect(self) -> float:
        return float(np.clip(max(self._strongest[0], *self.column_effects.values()), 0, 1))

    @cached_property
    def effect_interval(self) -> tuple[float, float]:
        low, high = effect_interval(self.effect, self._strongest[1], self._before.rows, self._after.rows)
        return min(low, self.effect) if self.p_value < LEVEL else 0.0, max(high, self.effect)

    @cached_property
    def l2(self) -> float:
        """The squared L2 distance between the densities of the encoded rows."""
        if not self.kernels:
            return 0.0
        overlap = self.reference.basis.overlap
        distance = DifferenceProblem(self.kernels[0].p, self.kernels[0].q, overlap).distance(_L2_RIDGE)
        return float(overlap.in_true_units(max(distance.unbiased, 0)))

    @cached_property
    def column_effects(self) -> dict[str, float]:
        return {name: effect for name, (effect, _, _) in self._verdicts.items()}

    @cached_property
    def columns(self) -> pd.DataFrame:
        rows = [(name, *verdict) for name, verdict in self._verdicts.items()]
        rows.sort(key=lambda row: (-row[1], row[2]))
        return pd.DataFrame(rows, columns=["name", "effect", "p_value", "change"])

    @cached_property
    def kernels(self) -> list[Divergence]:
        """One for each width, with the current rows as p. There are none if nearly all rows were training rows."""
        widths = range(len(self.reference.basis.sigmas))
        pairs = [(self._after.kernel_moments(w), self._before.kernel_moments(w)) for w in widths]
        return [Divergence(p, q) for p, q in pairs if min(p.n, q.n) >= 2]

    def new_values(self, name: str) -> dict[str, int]:
        """A categorical column's values that only the current rows have, most frequent first."""
        known, is_complete = self.reference.value_counts(name)
        counts = self.current.value_counts(name)[0] if is_complete else {}
        new = sorted(counts.keys() - known.keys(), key=lambda value: (-counts[value], value))
        return {value: counts[value] for value in new}

    def partner(self, name: str) -> str | None:
        """The column with which this one's relation changed most, if one stands out."""
        basis = self.reference.basis
        owners, position = basis.owners[basis.related], basis.names.index(name)
        before, after = (relations.correlations(side.feature_moments) for side in (self._before, self._after))
        gaps = np.nan_to_num(np.abs(np.arctanh(0.999 * before) - np.arctanh(0.999 * after)))
        gaps *= np.outer(owners == position, owners != position)
        if gaps.max() > 4 * np.sqrt(1 / self._before.rows + 1 / self._after.rows):
            return basis.names[owners[gaps.max(axis=0).argmax()]]
        others = self.columns.name[(self.columns.change == "relation") & (self.columns.name != name)]
        return next(iter(others), None)

    @cached_property
    def _names(self) -> list[str]:
        """The watched columns, then those that are only known to have come or gone."""
        before, after = self.reference, self.current
        moved = [
            name
            for name in sorted({*before.present, *after.present})
            if before.present.get(name, 0) * after.rows != after.present.get(name, 0) * before.rows
        ]
        return list(dict.fromkeys([*before.basis.names, *moved]))

    @property
    def _counts(self) -> tuple[np.ndarray, np.ndarray]:
        return self._before.part("column_counts"), self._after.part("column_counts")

    @cached_property
    def _presence(self) -> tuple[np.ndarray, np.ndarray]:
        """On each side, for each of ``_names``: the rows whose table has that column, and the other rows."""

        def counts(side: Sketch) -> np.ndarray:
            having = np.array([side.present.get(name, 0) for name in self._names], float)
            return np.column_stack([having, side.rows - having])

        return counts(self._before), counts(self._after)

    @cached_property
    def _own(self) -> Views:
        """Each of ``_names`` by itself."""
        basis, m, n = self.reference.basis, self._before.rows, self._after.rows
        padding = ((0, len(self._names) - len(basis.names)), (0, 0))
        a, b = (np.pad(counts, padding) for counts in self._counts)
        ordered = np.pad([isinstance(bins, NumberBins) for bins in basis.bins], padding[0])
        # A column with no counts has nothing to test, which switches a test off for the other kind of column.
        held, ranked = (a[:, 1:], b[:, 1:]), (a[:, 1:] * ordered[:, None], b[:, 1:] * ordered[:, None])
        there, trend = self._presence, histograms.trend_test(*ranked)
        views = Views.of(a, b, [
            (0.3, histograms.share_test(a[:, 0], b[:, 0], m, n)),
            (0.3, histograms.share_test(there[0][:, 0], there[1][:, 0], m, n)),
            (0.45, trend),
            (0.3, histograms.any_cut_test(*ranked)),
            (0.1, histograms.any_bin_test(*held)),
            (0.15, histograms.all_bins_test(*held)),
        ])  # fmt: skip
        # Many bins are a noisy way to measure a faint, smooth shift.
        share_held = np.minimum(held[0].sum(axis=1) / m, held[1].sum(axis=1) / n)
        smooth = histograms.trend_effects(*ranked) * share_held
        rest = np.maximum(views.estimates - smooth, 0)
        noise = np.sqrt(2 * np.maximum(views.degrees, 1)) * (1 / m + 1 / n) / 4
        rest *= np.where(trend < 10 * views.p_values, np.interp(rest / noise, [2.5, 5], [0, 1]), 1)
        estimates = np.maximum(smooth + rest, histograms.effects(*there))
        shapes = self._derived(slice(len(basis.related) + 2, None), histograms.trend_test)
        p_values = views.p_values.copy()
        for owner in np.unique(basis.owners[basis.shapes]):
            own = basis.owners[basis.shapes] == owner
            p_values[owner] = simes(np.array([p_values[owner], simes(shapes.p_values[own])]))
            estimates[owner] = max(estimates[owner], shapes.effects[own].max())
        return Views(p_values, estimates, views.degrees)

    def _derived(self, rows: slice, smooth_test: histograms.Test) -> Views:
        a, b = (side.fair("derived_counts")[rows] for side in (self._before, self._after))
        return Views.of(a, b, [(0.5, smooth_test(a, b)), (0.5, histograms.any_cut_test(a, b))])

    @cached_property
    def _parts(self) -> tuple[Views, Views, Views, Views]:
        related = len(self.reference.basis.related)
        residuals = self._derived(slice(related), histograms.spread_test)
        distances = self._derived(slice(related, related + 2), histograms.trend_test)
        kernels = np.array([(k.p_value, k.effect, k.degrees) for k in self.kernels]).reshape(-1, 3)
        return self._own, residuals, distances, Views(*kernels.T)

    @cached_property
    def _strongest(self) -> tuple[float, float]:
        """The largest effect and its degrees of freedom. The widest kernels count even if not significant."""
        candidates = [(max(kernel.effect, 0), kernel.degrees) for kernel in self.kernels[:1]]
        for views in self._parts:
            candidates += zip(views.effects.tolist(), views.degrees.tolist(), strict=True)
        return max(candidates)

    @cached_property
    def _verdicts(self) -> dict[str, tuple[float, float, str]]:
        own, verdicts = self._own, {}
        alone = own.supported(self._before.rows, self._after.rows)
        for k, name in enumerate(self._names):
            effect, p_value = float(alone[k]), float(np.fmin(own.p_values[k], 1))
            change = self._change(k) if own.adjusted[k] < LEVEL else ""
            if name in self.sampled:
                effect = max(effect, self.sampled[name][0])
                p_value = float(simes(np.array([p_value, self.sampled[name][1]]), _WITH_SAMPLED))
                change = change or "values" * (p_value < LEVEL / len(self.sampled))
            # A residual also carries other columns' changes, so a column that moved far speaks for itself.
            if k in self._relations and effect < min(self._relations[k][0], _LARGE):
                effect, p_value = self._relations[k][0], min(p_value, self._relations[k][1])
                change = change if change and own.effects[k] > effect / 3 else "relation"
            verdicts[name] = effect, max(p_value, SMALLEST_P), change
        return verdicts

    @cached_property
    def _relations(self) -> dict[int, tuple[float, float]]:
        """The effect and p-value of the columns that broke with the others, by position.

        One changed column upsets the residuals of all that are related to it, so only the most blamed count.
        """
        own, (_, _, distances, kernels) = self._own, self._parts
        if self.p_value >= LEVEL or len(self.reference.basis.names) < 2 or not self.kernels:
            return {}
        blamed, excess = self._blamed(np.ones(len(own.effects), bool))
        changed_alone = {k: share for k, share in blamed.items() if own.adjusted[k] < LEVEL}
        found = self._by_residuals(changed_alone or blamed)
        if own.effects.max() > _LARGE:
            # A column that moved far takes all the blame, and would hide a change among the others.
            others, beyond_chance = self._blamed(own.effects <= _LARGE)
            found = self._by_residuals(others if beyond_chance > 3 else {}) | found
            found = self._apart_from(own.effects > _LARGE, found)
        joint = float(max(distances.effects.max(), kernels.effects.max()))
        if max([own.effects.max(), *(effect for effect, _ in found.values())]) >= joint / 3:
            return found
        a, b = (side.sample.features.astype(np.float32) for side in (self._before, self._after))
        owners = self.reference.basis.owners
        if (pair := relations.most_changed_pair(a, b, owners)) and pair[3] < LEVEL / 5:
            return found | {int(owners[feature]): pair[2:] for feature in pair[:2]}
        if found or own.adjusted.min() < LEVEL or excess < 1 or self.p_value > LEVEL / 5:
            return found
        return {k: (joint * share, self.p_value) for k, share in blamed.items()}

    def _apart_from(
        self, moved: np.ndarray, found: dict[int, tuple[float, float]]
    ) -> dict[int, tuple[float, float]]:
        """What is left of these effects without the columns that moved far, which upset every residual."""
        shown = relations.residual_effects(*self._feature_moments(~moved))
        limits = {k: 1.0 if moved[k] else shown.get(k, 0.0) for k in found}
        return {k: (min(effect, limits[k]), p) for k, (effect, p) in found.items() if limits[k] > 0}

    def _feature_moments(self, among: np.ndarray) -> tuple[Moments, Moments, np.ndarray]:
        """Of these columns' related features, in the current rows and in the reference, and each feature's column."""
        basis = self.reference.basis
        kept = among[basis.owners[basis.related]]
        p, q = (
            Moments(side.n, side.s1[kept], side.s2[np.ix_(kept, kept)])
            for side in (self._after.feature_moments, self._before.feature_moments)
        )
        return p, q, basis.owners[basis.related][kept]

    def _blamed(self, among: np.ndarray) -> tuple[dict[int, float], float]:
        """The most blamed of these columns, each relative to the first, and the first's blame relative to chance."""
        basis = self.reference.basis
        p, q, owners = self._feature_moments(among)
        blame = relations.blame(p, q, owners)
        if len(blame) < 2 or max(blame.values()) <= 0:
            return {}, 0
        chance = 2 * (1 / p.n + 1 / q.n) * chdtri(len(owners), LEVEL / len(blame))
        # A few far rows can sway a Gaussian fit, so columns that a test also points to come first.
        tested = self._own.adjusted < LEVEL
        tested[basis.owners[basis.related][self._parts[1].adjusted < LEVEL]] = True
        if among.all():
            blame = {k: value for k, value in blame.items() if tested[k] and value > 0} or blame
        most = max(blame.values())
        return {k: blame[k] / most for k in blame if blame[k] >= _BLAMED_FROM * most}, most / chance

    def _by_residuals(self, blamed: dict[int, float]) -> dict[int, tuple[float, float]]:
        basis, residuals = self.reference.basis, self._parts[1]
        features = {k: basis.owners[basis.related] == k for k in blamed}
        found, most = {}, 1.0
        for k in sorted(blamed, key=lambda k: -blamed[k]):
            if residuals.adjusted[features[k]].min() < LEVEL:
                # Close relatives have nearly the same residual, so its noise must not overturn the blame.
                most = min(most, float(residuals.effects[features[k]].max()))
                found[k] = most * blamed[k], float(simes(residuals.p_values[features[k]]))
        return found

    def _change(self, k: int) -> str:
        """In a word or two, what most changed in a column that changed by itself."""
        basis = self.reference.basis
        before, after = (counts[k, 0] / counts[k].sum() for counts in self._presence)
        came_or_went = (
            before != after and histograms.effects(*self._presence)[k] >= self._own.estimates[k] / 2
        )
        if came_or_went or k >= len(basis.names):
            return "added" if after > before else "dropped"
        a, b = (counts[k] / counts[k].sum() for counts in self._counts)
        terms, bins = np.square(a - b) / np.maximum(a + b, 1e-300), basis.bins[k]
        if terms[0] > terms.sum() / 2:
            return "missing values"
        if isinstance(bins, CategoryBins):
            fresh = sum(self.new_values(basis.names[k]).values()) / self.current.rows
            return "new categories" if fresh > terms.sum() / 3 else "values"
        is_foreign = terms[bins.foreign_slot] > terms.sum() / 2 and not bins.view.startswith("hour")
        return "not numbers" if is_foreign and not bins.view.startswith("norm") else "values"
