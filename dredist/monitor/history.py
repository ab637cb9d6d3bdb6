"""A monitor's state together with the store that holds it and its sketches."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import pyarrow as pa

from dredist.errors import InputError
from dredist.monitor.signals.tallies import Tallies
from dredist.monitor.state import Generation, State
from dredist.sketches.basis import SketchBasis
from dredist.sketches.learning import basis_of
from dredist.sketches.sketch import Sketch
from dredist.store.history import HistoryStore

# Every run checks the sizes of all sketches and the content of this many. Each is also checked when used.
_VERIFIED = 400
_ADDED_TOGETHER = 64
_PACKED = b"DRSZ"


class Damaged(InputError):
    def __init__(self, message: str, snapshot: str) -> None:
        super().__init__(message)
        self.snapshot = snapshot


class History:
    def __init__(self, store: HistoryStore) -> None:
        self.store = store
        self.number, self._stored = store.read()
        self.state = State.of(self._stored) if self._stored else State(is_new=True)
        self._bases: dict[str, SketchBasis] = {}

    @cached_property
    def _committed(self) -> dict[str, Any] | None:
        return self._stored and State.of(self._stored).model_dump()

    def commit(self) -> None:
        """Store the state if it has changed."""
        if self.state.generations and (plain := self.state.model_dump()) != self._committed:
            self.number, self._committed = self.store.commit(self.number, plain), plain

    def add_basis(self, basis: SketchBasis) -> str:
        name = self.store.new_basis_name()
        if self.store.held is None:
            basis.save(self.store.basis_location(name))
        self._bases[name] = basis
        return name

    def basis(self, generation: Generation) -> SketchBasis:
        if generation.basis not in self._bases:
            try:
                self._bases[generation.basis] = basis_of(self.store.basis_location(generation.basis))
            except InputError as error:
                raise InputError(
                    f"The basis bases/{generation.basis} in {self.store.name} cannot be read: {error} "
                    "Restore it, or go on with `dredist monitor run --new-basis SNAPSHOT`."
                ) from None
        return self._bases[generation.basis]

    def put_sketch(self, sketch: Sketch) -> str:
        content = sketch.to_bytes()
        packed = pa.Codec("zstd", 9).compress(content, asbytes=True)
        return self.store.put(_PACKED + len(content).to_bytes(4, "little") + packed, "sketch")

    def sketches(self, generation: Generation, names: Sequence[str]) -> Iterator[Sketch]:
        basis, files = self.basis(generation), [generation.entries[name].sketch or "" for name in names]
        for name, content in zip(names, self.store.get(files), strict=True):
            try:
                yield Sketch.from_bytes(_unpacked(content or b""), basis)
            except (InputError, pa.ArrowException, OSError):
                cure = "`dredist monitor run` makes it again if its rows are still there."
                raise Damaged(f"{self.describe_damage(generation, name)} {cure}", name) from None

    def tallies(self, generation: Generation, name: str) -> Tallies | None:
        """None if the snapshot has none on the generation's plan. Damaged ones are forgotten, and so made again."""
        entry = generation.entries[name]
        if not (generation.plan and entry.tallies and entry.plan == generation.plan_id):
            return None
        try:
            return Tallies.from_bytes(next(self.store.get([entry.tallies])) or b"", generation.plan)
        except zlib.error:
            entry.plan = ""
            return None

    def total(self, generation: Generation, names: Sequence[str]) -> Sketch:
        sketches, total = self.sketches(generation, names), Sketch.empty(self.basis(generation))
        while some := list(islice(sketches, _ADDED_TOGETHER)):
            total = Sketch.total([total, *some])
        return total

    def check(self) -> None:
        """Mark the damaged sketches, and unmark those that were restored."""
        entries = [
            generation.entries[name] for generation in self.state.generations for name in generation.names()
        ]
        files = [entry.sketch for entry in entries if entry.sketch]
        marked = {entry.sketch for entry in entries if entry.sketch and entry.damaged}
        tallies = [entry.tallies for entry in entries if entry.tallies]
        read = sorted({*files[-_VERIFIED:], *tallies[-_VERIFIED // 4 :], *marked})
        damaged = self.store.damaged([*files, *tallies], read=read)
        for entry in entries:
            entry.damaged = entry.sketch in damaged
            if entry.tallies in damaged:
                entry.tallies, entry.plan = None, ""

    def describe_damage(self, generation: Generation, name: str) -> str:
        file = self.store.shown_name(generation.entries[name].sketch or "")
        return f"The sketch of {name} is damaged or missing ({file})."

    def damage(self) -> dict[str, str]:
        """A sentence for each snapshot whose sketch is marked as damaged."""
        timeline = self.state.timeline()
        return {
            name: self.describe_damage(generation, name)
            for name, generation in timeline.items()
            if generation.entries[name].damaged
        }


def _unpacked(content: bytes) -> bytes:
    """Before format 3, sketches were not compressed."""
    if not content.startswith(_PACKED):
        return content
    return pa.decompress(content[8:], int.from_bytes(content[4:8], "little"), "zstd", asbytes=True)
