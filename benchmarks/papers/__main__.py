"""Rerun the six experiments of the two papers. Tables go to the terminal and, with the plots, to a folder."""

import time
import warnings
from importlib import import_module
from pathlib import Path

from benchmarks.common import exit_by_targets, parser
from benchmarks.papers.shared import Run
from dredist.kernel.threads import single_threaded_blas

EXPERIMENTS = (
    "ratio",
    "covariate_shift",
    "learner_capacity",
    "outliers",
    "l2_distance",
    "class_priors",
    "change_score",
)


def main(arguments: list[str] | None = None) -> None:
    options = parser(__doc__)
    options.add_argument(
        "--trials", type=int, help="for every setting, in place of each experiment's default"
    )
    options.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=EXPERIMENTS)
    options.add_argument("--out", type=Path, default=Path("build/papers"))
    chosen = options.parse_args(arguments)
    chosen.out.mkdir(parents=True, exist_ok=True)
    with warnings.catch_warnings(), single_threaded_blas():
        # Over hundreds of fits, some always choose the edge of a grid.
        warnings.simplefilter("ignore", UserWarning)
        for name in chosen.only:
            experiment, started = import_module(f"benchmarks.papers.{name}"), time.process_time()
            run = Run(
                name, chosen.trials or (1 if chosen.quick else experiment.TRIALS), chosen.quick, chosen.out
            )
            print(f"\n## {name}: {run.trials} trials\n", flush=True)
            experiment.main(run)
            print(f"{time.process_time() - started:.0f} s of CPU", flush=True)


if __name__ == "__main__":
    main()
    exit_by_targets()
