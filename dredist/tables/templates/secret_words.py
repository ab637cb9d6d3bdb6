"""Secrets that a log's forms would keep as words, or its columns as keys, after losing what gave them away."""

from __future__ import annotations

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dredist.tables.redaction import redact_column
from dredist.tables.strings import as_mask

_WORD = re.compile(r"[^\W\d_]+")


def without_secret_words(
    forms: pa.DictionaryArray, messages: pa.StringArray
) -> tuple[pa.DictionaryArray, pa.StringArray]:
    """The forms, and the messages to cut columns from: masked if a secret holds pairs, as a cookie does.

    All messages of a form share its words, so one of them tells which are secret.
    """
    codes, rows = forms.indices.to_numpy(), np.zeros(len(forms.dictionary), np.int64)
    rows[codes] = np.arange(len(codes))
    examples = messages.take(rows)
    shown = redact_column("", examples)
    if shown is examples:
        return forms, messages
    texts, has_pairs = forms.dictionary.to_pylist(), np.zeros(len(rows), bool)
    for place in np.flatnonzero(as_mask(pc.not_equal(shown, examples))):
        lost = set(_WORD.findall(examples[place].as_py())) - set(_WORD.findall(shown[place].as_py()))
        if secret := "|".join(sorted(lost & set(_WORD.findall(texts[place])))):
            has_pairs[place] = re.search(rf"\b(?:{secret})=", texts[place]) is not None
            texts[place] = re.sub(rf"(?<![^\W\d_])(?:{secret})(?![^\W\d_])", "<*>", texts[place])
    if has_pairs.any():
        chosen = pa.array(has_pairs[codes])
        messages = pc.replace_with_mask(messages, chosen, redact_column("", messages.filter(chosen)))
    return pa.array(texts, pa.string()).dictionary_encode().take(forms.indices), messages
