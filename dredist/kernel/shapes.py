"""The compiled loops that measure the shape of strings."""

from __future__ import annotations

import numpy as np

from dredist.kernel.compiling import compiled

SHAPES = ("characters", "digits", "capitals", "symbols", "entropy", "longest_word")


@compiled
def measure_shapes(text: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    """Fill ``out``, (len(SHAPES), strings), from UTF-8 bytes. Digits, capitals and symbols are shares."""
    counts = np.zeros(256, np.int64)
    log2 = np.log2(np.maximum(np.arange(256), 1))
    for i in range(len(offsets) - 1):
        string = text[offsets[i] : offsets[i + 1]]
        digits = capitals = symbols = word = longest = 0
        for byte in string:
            counts[byte] += 1
            is_digit, is_capital = 48 <= byte <= 57, 65 <= byte <= 90
            in_word = is_digit | is_capital | (97 <= byte <= 122) | (byte >= 128)
            digits += is_digit
            capitals += is_capital
            symbols += not in_word
            word = word + 1 if in_word else 0
            longest = max(longest, word)
        surprise = 0.0
        for byte in string:
            count, counts[byte] = counts[byte], 0
            surprise += float(count * (log2[count] if count < 256 else np.log2(count)))
        size = max(len(string), 1)
        out[0, i], out[4, i], out[5, i] = len(string), np.log2(size) - surprise / size, longest
        out[1, i], out[2, i], out[3, i] = digits / size, capitals / size, symbols / size


LETTERS = 28
"""a to z without case, then any digit, then anything else or the start of the string."""


@compiled
def letter_pairs(text: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    """For each byte, ``LETTERS`` times the class of the one before it in its string, plus its own class."""
    for i in range(len(offsets) - 1):
        before = LETTERS - 1
        for at in range(offsets[i], offsets[i + 1]):
            lower = text[at] | 32
            letter = lower - 97 if 97 <= lower <= 122 else 26 if 48 <= text[at] <= 57 else 27
            out[at] = before * LETTERS + letter
            before = letter


@compiled
def pair_counts(pairs: np.ndarray) -> np.ndarray:
    """``np.bincount`` would first copy the pairs at eight bytes each."""
    counts = np.zeros(LETTERS * LETTERS, np.int64)
    for pair in pairs:
        counts[pair] += 1
    return counts


@compiled
def pair_totals(pairs: np.ndarray, offsets: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The summed cost of each string's pairs."""
    totals = np.zeros(len(offsets) - 1, np.int64)
    for i in range(len(totals)):
        for pair in pairs[offsets[i] : offsets[i + 1]]:
            totals[i] += costs[pair]
    return totals
