"""HDFS blocks as entities: the default flags against the published labels, with a reference and without."""

import gzip
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, f1_score

import dredist
from benchmarks.common import DATA, parser, target

BLOCK = r"blk_-?\d+"


def split_log(lines: list[str], labels: pd.Series, seed: int, folder: Path) -> list[Path]:
    """The normal blocks of a random half, and all blocks of the other half."""
    is_first = np.random.default_rng(seed).random(len(labels)) < 0.5
    blocks = pd.Series([re.search(BLOCK, line)[0] for line in lines])
    paths = [folder / "reference.log", folder / "data.log"]
    for path, chosen in zip(paths, (is_first & ~labels, ~is_first), strict=True):
        path.write_text("".join(np.array(lines, object)[blocks.isin(labels.index[chosen])]))
    return paths


def judged(paths: list[Path], labels: pd.Series) -> tuple[float, float]:
    result = dredist.outliers(
        *(dredist.source(path, fields={"block": BLOCK}) for path in paths), entity="block"
    )
    scores = result.scores.compute()
    truth = labels[scores["block"]]
    return f1_score(truth, scores["score"] >= result.threshold), average_precision_score(
        truth, scores["score"]
    )


def main() -> None:
    options = parser(__doc__)
    options.add_argument(
        "--seeds", type=int, nargs="+", default=[10, 11, 12, 13, 14], help="one for each split"
    )
    arguments = options.parse_args()
    with gzip.open(DATA / "logs/hdfs/hdfs.log.gz", "rt") as stream:
        lines = stream.readlines()
    labels = pd.read_csv(DATA / "logs/hdfs/labels.csv", index_col="block")["anomaly"]
    figures = {}
    for seed in arguments.seeds[: 1 if arguments.quick else None]:
        with tempfile.TemporaryDirectory() as folder:
            paths = split_log(lines, labels[:600] if arguments.quick else labels, seed, Path(folder))
            figures[seed] = [*judged(paths, labels), *judged(paths[1:], labels)]
    table = pd.DataFrame(figures, ["F1", "AP", "F1 alone", "AP alone"]).T
    print(table.round(3), table.mean().round(3), sep="\n")
    met = [
        target("F1 of the default flags", table["F1"].mean(), at_least=0.93),
        target("average precision with no reference", table["AP alone"].mean(), at_least=0.88),
    ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
