import os
import subprocess
import sys

import numpy as np
import pandas as pd


def test_a_reader_that_leaves_changes_no_exit_code(tmp_path):
    for name, mean in (("a.csv", 0), ("b.csv", 5)):
        pd.DataFrame({"x": np.random.default_rng(0).normal(mean, size=200)}).to_csv(
            tmp_path / name, index=False
        )
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "dredist", "shift", tmp_path / "a.csv"]
    for rest, code in (([tmp_path / "b.csv", "--fail-on-alert"], 3), (["absent.csv"], 2), (["--help"], 0)):
        assert subprocess.run([*command, *rest], stdout=writer, stderr=writer, check=False).returncode == code
    os.close(writer)
