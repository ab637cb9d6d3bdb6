"""Masking the secrets in a store that was written before tables masked them."""

from __future__ import annotations

import json
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import pyarrow as pa

from dredist.errors import InputError
from dredist.monitor.config import Config
from dredist.monitor.generations import _learn
from dredist.monitor.history import History
from dredist.monitor.migration import open_history
from dredist.monitor.sources import discover
from dredist.monitor.state import Entry, Generation, State
from dredist.redaction import redact_known
from dredist.sketches.basis import SketchBasis, within
from dredist.sketches.sketch import Sketch
from dredist.tables.redaction import is_secret, redact_column, redact_forms
from dredist.tables.templates.forms import FORM_COLUMN
from dredist.tables.where import redact_where

_READ_AGAIN = 100
"""The most snapshots that are sketched anew, so that the next one has a masked baseline."""
_VALUES = {
    "levels",
    "templates",
    "usual",
    "origin",
    "value",
    "names",
    "edges",
    "categories",
    "cuts",
    "center",
}
"""The fields of a basis or a plan that hold a column's own values."""
_CONFIGURED = {"settings", "tuning", "source"}


def masked_history(config: Config) -> History:
    """For reading only: what an old store holds is masked in memory."""
    history = open_history(config)
    history.store.held = {}
    _mask(history, config)
    return history


def clean_store(history: History, config: Config) -> None:
    """Rewrite what old generations hold, commit, and delete the files that this replaced. It happens once."""
    state = history.state
    if not any(_is_unmasked(history, each) for each in state.generations):
        return
    files = history.store.everything()
    # Masked values are not those that its sums are of, and would alert.
    if _mask(history, config):
        listing = discover(config, state)
        own = [s for s in listing.snapshots if state.generation_for(s.name) is state.generations[-1]]
        generation = _learn(history, config, listing, own if config.baseline.range else own[-_READ_AGAIN:])
        state.generations += [generation] if generation else []
    history.commit()
    history.store.delete(files, sparing=state.files() | {each.basis for each in state.generations})


def _mask(history: History, config: Config) -> bool:
    """Whether the newest generation's basis knew secrets."""
    state, masker = history.state, _Masker(addresses=not config.keep_rows)
    is_old = [_is_unmasked(history, each) for each in state.generations]
    if not any(is_old):
        return False
    knew = [_clean_generation(history, each, masker) for each in compress(state.generations, is_old)]
    cleaned = State.model_validate(masker.document(state.model_dump()))
    for name in State.model_fields:
        setattr(state, name, getattr(cleaned, name))
    return is_old[-1] and knew[-1]


def _is_unmasked(history: History, generation: Generation) -> bool:
    with suppress(InputError):
        return history.basis(generation).encoder.masks is None
    return False


def _clean_generation(history: History, generation: Generation, masker: _Masker) -> bool:
    """Whether its basis knew secrets."""
    basis = history.basis(generation)
    masked, knew_secrets = masker.basis(basis)
    bins = zip(basis.names, basis.bins, masked.bins, strict=True)
    has_secret_numbers = any(hasattr(before, "edges") and before != after for _, before, after in bins)
    for name, entry in generation.entries.items():
        if entry.sketch:
            with suppress(InputError):
                sketch = next(history.sketches(generation, [name]))
                if masker.sketch(sketch):
                    entry.sketch = history.put_sketch(sketch)
        if has_secret_numbers:
            # Tallies hold each column's least and greatest value.
            entry.tallies = None
        _clean_tallies(history, entry, masker)
    generation.basis = history.add_basis(masked)
    return knew_secrets


def _clean_tallies(history: History, entry: Entry, masker: _Masker) -> None:
    """As bytes, since those of an earlier plan can no longer be read as tallies."""
    with suppress(zlib.error):
        content = next(history.store.get([entry.tallies])) if entry.tallies else None
        line, _, numbers = zlib.decompress(content or b"").partition(b"\n")
        header = json.loads(line)
        values = {name: masker.counts(name, counts) for name, counts in header["values"].items()}
        if values != header["values"]:
            line = json.dumps(header | {"values": values}).encode()
            entry.tallies = history.store.put(zlib.compress(line + b"\n" + numbers), "tallies")


def _holds_cards(name: str, numbers: pa.Array) -> bool:
    return not is_secret(name) and redact_column(name, numbers) is not numbers


@dataclass
class _Masker:
    addresses: bool
    known: dict[str, str] = field(default_factory=dict)
    """The secrets met so far, and their masks. Sentences quote them without their column's name."""
    cards: set[str] = field(default_factory=set)

    def values(self, name: str, values: Sequence[Any]) -> list[Any]:
        array = pa.array(values)
        if pa.types.is_floating(array.type) and (name in self.cards or _holds_cards(name, array)):
            # A bin's edge lies just beside a card, so only the issuer's digits may stay.
            self.cards.add(name)
            return [float(f"{value:.6g}") for value in values]
        if name == FORM_COLUMN and array.type == pa.string():
            masked = redact_forms(array.dictionary_encode()).to_pylist()
        else:
            masked = redact_column(name, array, addresses=self.addresses).to_pylist()
        pairs = list(zip(values, masked, strict=True))
        self.known |= {old: new for old, new in pairs if isinstance(old, str) and old != new}
        return [old if old == new or old != old else new for old, new in pairs]

    def counts(self, name: str, counts: Mapping[str, int]) -> dict[str, int]:
        merged: Counter[str] = Counter()
        for value, count in zip(self.values(name, list(counts)), counts.values(), strict=True):
            merged[value] += count
        return dict(merged)

    def sketch(self, sketch: Sketch) -> bool:
        """In place. Whether anything changed."""
        before, names, sample = (sketch.others, sketch.sample.lines), sketch.basis.names, sketch.sample
        sketch.others = {name: self.counts(name, counts) for name, counts in sketch.others.items()}
        if sample.lines:
            kept = sketch.kept_text()
            columns = [pa.array(self.values(name, kept[name].to_pylist()), pa.string()) for name in names]
            sketch.sample = sample.of(
                sample.priorities, sample.features, pa.record_batch(columns, names=names)
            )
        return before != (sketch.others, sketch.sample.lines)

    def basis(self, basis: SketchBasis) -> tuple[SketchBasis, bool]:
        """With the same id, so that its sketches still open; and whether it knew secrets."""
        stored = basis.to_stored()
        meta = json.loads(json.dumps(stored.meta))
        encoder = self._described(meta["encoder"], FORM_COLUMN)
        bins = [self._described(each, name) for name, each in zip(basis.names, meta["bins"], strict=True)]
        masks = "addresses" if self.addresses else "credentials"
        masked = within(replace(stored, meta=meta | {"encoder": encoder | {"masks": masks}, "bins": bins}))
        return masked, (encoder, bins) != (meta["encoder"], meta["bins"])

    def _described(self, item: Any, name: str) -> Any:
        """A column's encoding, bins or plan, or a list or a dict that holds some."""
        if isinstance(item, list):
            return [self._described(each, name) for each in item]
        if not isinstance(item, dict):
            return item
        name, masked = item.get("name", name), {}
        for key, value in item.items():
            # A constant column's scale is its value.
            is_own = key in _VALUES or (key == "scale" and name in self.cards)
            if not is_own or isinstance(value, dict):
                masked[key] = self._described(value, str(name))
            else:
                masked[key] = (
                    self.values(name, value) if isinstance(value, list) else self.values(name, [value])[0]
                )
        return masked

    def document(self, item: Any, key: str = "") -> Any:
        """The state. What the configuration says must stay equal to it."""
        if key == "plan" and isinstance(item, dict):
            segmented = {name: self.values(name, values) for name, values in item["segmented"].items()}
            return self._described(item, "") | {"segmented": segmented}
        if isinstance(item, dict):
            return {k: v if k in _CONFIGURED else self.document(v, k) for k, v in item.items()}
        if isinstance(item, list | tuple):
            return [self.document(each, key) for each in item]
        if isinstance(item, str):
            text = redact_where(item)[0] if key == "where" else item
            return redact_known(text, self.known, addresses=self.addresses)
        return (
            redact_column("", pa.array([item]))[0].as_py()
            if isinstance(item, float) and item > 1e12
            else item
        )
