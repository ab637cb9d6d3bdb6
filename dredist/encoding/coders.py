"""Each coder turns one view of a column into one or more coordinates."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.encoding.views import Views

NOVEL = 3.0
"""The coordinate of something that the sample never showed: ten standard deviations, after asinh."""

_SKEWED_FROM = 2.0
_MAX_ONE_HOT = 16
_MIN_ONE_HOT_SHARE = 0.005
_MAX_LEVELS = 4096


@dataclass(frozen=True)
class NumberCoder:
    """``asinh((g((x - origin) / unit) - center) / scale)``, where g is asinh, a signed log, if skewed.

    Extremes stay extreme without swamping the other columns. The unit of measure and any offset drop out.
    """

    view: str
    origin: float
    unit: float
    skewed: bool = False
    center: float = 0.0
    scale: float = 1.0
    missing: float = 0.0
    """If the sample had missing values, a second coordinate takes this value for them."""
    weight: float = 1.0

    @classmethod
    def learn(
        cls, view: str, values: np.ndarray, weight: float = 1.0, *, may_log: bool = True
    ) -> NumberCoder | ConstantCoder:
        finite = np.sort(values[np.isfinite(values)].astype(np.float64))
        missing = _marker(float(np.isnan(values).mean()))
        if len(finite) == 0 or finite[0] == finite[-1]:
            return ConstantCoder(view, float(finite[0]) if len(finite) else 0.0, missing, weight)
        origin = finite[len(finite) // 2]
        unit = np.abs(finite - origin).max()
        spread = (finite - origin) / unit
        deviations = spread - spread.mean()
        skew = np.mean(deviations**3) / spread.std() ** 3
        if skewed := may_log and abs(skew) > _SKEWED_FROM:
            # The log is taken from the short side's end, in steps of the small distances from there.
            origin = finite[len(finite) // 100] if skew > 0 else finite[-1 - len(finite) // 100]
            distances = np.abs(finite - origin)
            unit = max(np.quantile(distances[distances > 0], 0.25, method="lower"), unit * 1e-17)
            spread = np.arcsinh((finite - origin) / unit)
        center, scale = float(spread.mean()), float(spread.std())
        return cls(view, float(origin), float(unit), bool(skewed), center, scale, missing, weight)

    @property
    def width(self) -> int:
        return 2 if self.missing else 1

    def encode(self, views: Views, out: np.ndarray) -> None:
        from dredist.kernel.squash import squash

        # Always read-only, so that the loop is compiled once for each type.
        values = np.ascontiguousarray(self._values(views)).view()
        values.flags.writeable = False
        fill = 0.0 if self.missing else NOVEL
        squash(values, self.origin, self.unit, self.skewed, self.center, self.scale, fill, out[0])
        _finish(self, values, out)

    def _values(self, views: Views) -> np.ndarray:
        return views.numbers(self.view)

    def decode(self, coordinates: np.ndarray) -> float | None:
        if self.missing and coordinates[1] > self.missing * self.weight / 2:
            return None
        spread = np.sinh(coordinates[0] / self.weight) * self.scale + self.center
        return float((np.sinh(spread) if self.skewed else spread) * self.unit + self.origin)


@dataclass(frozen=True)
class SpellingCoder(NumberCoder):
    """How unlike the sample's text a string reads, letter pair by letter pair. Random strings stand out."""

    costs: tuple[float, ...] = ()
    """Each pair's surprise, less that of the average pair, so that mere length costs nothing."""

    @classmethod
    def from_text(cls, views: Views) -> SpellingCoder:
        from dredist.kernel.shapes import LETTERS, pair_counts

        # Each distinct value counts once, or a few frequent ones would be the whole language.
        pairs, _ = Views(pc.unique(views.text("value"))).letter_pairs()
        counts = pair_counts(pairs).reshape(LETTERS, LETTERS) + 0.5
        costs = np.log(counts.sum(axis=1, keepdims=True) / counts).ravel()
        relative = np.round(costs - np.average(costs, weights=counts.ravel()), 3)
        coder = cls("spelling", origin=0.0, unit=1.0, costs=tuple(relative.tolist()))
        values = coder._values(views)
        return replace(coder, center=float(values.mean()), scale=max(float(values.std()), 1.0))

    def _values(self, views: Views) -> np.ndarray:
        from dredist.kernel.shapes import pair_totals

        pairs, bounds = views.letter_pairs()
        # Summed as whole thousandths, so that a string's value does not depend on those before it.
        return pair_totals(pairs, bounds, np.round(np.array(self.costs) * 1000).astype(np.int64)) / 1000


@dataclass(frozen=True)
class ConstantCoder:
    """A view that never varied has no scale, so any move from it is equally strange."""

    view: str
    value: float
    missing: float = 0.0
    weight: float = 1.0

    @property
    def width(self) -> int:
        return 2 if self.missing else 1

    def encode(self, views: Views, out: np.ndarray) -> None:
        values = views.numbers(self.view)
        with np.errstate(over="ignore"):
            rounded = np.float32(self.value)
            # 0.1 is the same constant in float32 and in float64. Whole numbers must match exactly.
            same = values == np.float64(self.value)
            if not self.value.is_integer():
                same |= values.astype(np.float32) == rounded
        out[0] = np.where(same, 0, np.where(values < self.value, -NOVEL, NOVEL))
        if self.missing:
            out[0, np.isnan(values)] = 0
        _finish(self, values, out)

    def decode(self, coordinates: np.ndarray) -> float | None:
        return None if self.missing and coordinates[1] > self.missing * self.weight / 2 else self.value


def _marker(share: float) -> float:
    """The coordinate of a state that this share of rows is in: larger when the state is rare."""
    return float(min(np.arcsinh(1 / np.sqrt(share)), NOVEL)) if share else 0.0


def _finish(coder: NumberCoder | ConstantCoder, values: np.ndarray, out: np.ndarray) -> None:
    if coder.missing:
        np.multiply(np.isnan(values), np.float32(coder.missing), out=out[1])
    if coder.weight != 1:
        out *= np.float32(coder.weight)


@dataclass(frozen=True)
class RangeCoder:
    """Zero for any plausible value. A clock moves on, which is no news, but not to 1970 or 2099."""

    view: str
    low: float
    high: float
    width = 1

    def encode(self, views: Views, out: np.ndarray) -> None:
        values = views.numbers(self.view)
        np.subtract(values > self.high, values < self.low, out=out[0], dtype=out.dtype)
        out *= np.float32(NOVEL)

    def decode(self, coordinates: np.ndarray) -> float:
        return (self.low + self.high) / 2


@dataclass(frozen=True)
class LinearCoder:
    """``(x - origin) / unit``, for methods whose results are in the input's own units."""

    view: str
    origin: float
    unit: float
    width = 1

    def encode(self, views: Views, out: np.ndarray) -> None:
        out[0] = (views.numbers(self.view).astype(np.float64) - self.origin) / self.unit

    def decode(self, coordinates: np.ndarray) -> float:
        return float(coordinates[0] * self.unit + self.origin)


@dataclass(frozen=True)
class LevelCoder:
    """Categories by value: one coordinate for each common level, and a last one for rarity.

    A level that is known but not common has only its rarity. None is the level of missing values.
    """

    view: str
    levels: tuple[str | None, ...]
    """Most frequent first."""
    rarities: tuple[float, ...]
    """One for each level, then one for a value that was never seen."""
    common: int
    height: float
    """A common level's own coordinate."""

    @classmethod
    def learn(cls, view: str, text: pa.Array, weight: float = 1.0) -> LevelCoder:
        tally = pa.Table.from_struct_array(pc.value_counts(text))
        tally = tally.sort_by([("counts", "descending"), ("values", "ascending")])
        counts = tally["counts"].to_numpy()
        # Where single sightings abound, one more new value is no surprise (Good and Turing).
        known = min(_MAX_LEVELS, len(counts) if len(counts) <= 64 else int((counts > 1).sum()))
        unseen = max(counts[known:].sum(), (counts == 1).sum(), 0.1)
        shares = np.append(counts[:known], min(unseen, 1.0)) / len(text)
        rarity = np.log(shares.max() / shares)
        # The more values are new, the less it means to be rare.
        rarity *= NOVEL / np.log(10 * len(text)) * min(1.0, np.log(1 + len(text) / unseen) / np.log(100))
        common = min(_MAX_ONE_HOT, int((shares[:-1] >= _MIN_ONE_HOT_SHARE).sum()))
        levels = tuple(tally["values"][:known].to_pylist())
        return cls(view, levels, tuple(np.round(weight * rarity, 6).tolist()), common, weight)

    def rarity_only(self) -> LevelCoder:
        return replace(self, common=0)

    @property
    def width(self) -> int:
        return self.common + 1

    def codes(self, views: Views) -> np.ndarray:
        """Each value's position in ``levels``, or ``len(levels)`` if it was never seen."""
        return views.places_in(self.view, self._level_array)

    def encode(self, views: Views, out: np.ndarray) -> None:
        codes = self.codes(views)
        np.multiply(codes == np.arange(self.common)[:, None], np.float32(self.height), out=out[:-1])
        out[-1] = np.array(self.rarities, np.float32).take(codes)

    def decode(self, coordinates: np.ndarray) -> str | None:
        if self.common and coordinates[:-1].max() >= 0.2 * self.height:
            return self.levels[int(coordinates[:-1].argmax())]
        return self.levels[0] if self.levels else None

    @cached_property
    def _level_array(self) -> pa.Array:
        return pa.array(self.levels, pa.string())


Coder = NumberCoder | ConstantCoder | RangeCoder | LinearCoder | LevelCoder
CODERS: dict[str, type[Coder]] = {
    "number": NumberCoder,
    "spelling": SpellingCoder,
    "constant": ConstantCoder,
    "range": RangeCoder,
    "linear": LinearCoder,
    "levels": LevelCoder,
}
