"""Embed the topics of the `fortunes` package with all-MiniLM-L6-v2, for ``benchmarks.vector_accuracy``.

It needs onnxruntime, tokenizers<1 and huggingface_hub, and downloads the model.

    python -m benchmarks.vector_texts /usr/share/games/fortunes fortunes.parquet
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

MODEL = "Xenova/all-MiniLM-L6-v2"
TOPICS = (
    "art", "computers", "drugs", "education", "food", "law", "linux", "literature", "love", "men-women", "perl",
    "politics", "science", "sports", "startrek", "work",
)  # fmt: skip
_PER_TOPIC, _MOST_TOKENS, _BATCH = 350, 48, 32


def read_topic(path: Path) -> list[str]:
    """Without the lines that name the author, which would give a topic away."""
    entries = (entry.split("\t-- ")[0] for entry in path.read_text(errors="replace").split("\n%\n"))
    texts = list(dict.fromkeys(" ".join(entry.split()) for entry in entries if len(entry) >= 30))
    return [texts[k] for k in np.random.default_rng(0).permutation(len(texts))[:_PER_TOPIC]]


def embed(texts: list[str]) -> np.ndarray:
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_truncation(_MOST_TOKENS)
    tokenizer.enable_padding()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), options)
    vectors, by_length = np.empty((len(texts), 384), np.float32), np.argsort([len(text) for text in texts])
    for rows in np.array_split(by_length, len(texts) // _BATCH):
        tokens = tokenizer.encode_batch([texts[row] for row in rows])
        ids, mask = (np.array([getattr(each, name) for each in tokens]) for name in ("ids", "attention_mask"))
        hidden = model.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
        vectors[rows] = (hidden * mask[:, :, None]).sum(axis=1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fortunes", type=Path)
    parser.add_argument("output", type=Path)
    options = parser.parse_args()
    topic_of = {text: topic for topic in TOPICS for text in read_topic(options.fortunes / topic)}
    vectors = pa.FixedSizeListArray.from_arrays(embed(list(topic_of)).ravel(), 384)
    columns = {"topic": list(topic_of.values()), "text": list(topic_of), "embedding": vectors}
    pq.write_table(pa.table(columns), options.output)


if __name__ == "__main__":
    main()
