"""Run one dredist command on workers that Slurm starts, with mutual TLS from throwaway certificates.

    python cluster/slurm.py --interface ib0 --jobs 8 -- outliers /shared/reference /shared/today --out /shared/out

Needs `pip install dask-jobqueue cryptography`, and this Python environment on the compute nodes.
If the jobs reach their wall time, the command ends with exit code 1. Run it again: `outliers` and `score` resume.
"""

import argparse
import runpy
import sys

from dask_jobqueue import SLURMCluster
from distributed import Client

from dredist.engine import tls


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--interface", required=True, help="the private network of the nodes, such as ib0")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--cores", type=int, default=16, help="for each job; each core gets a worker of 2 GB")
    parser.add_argument("--walltime", default="01:00:00")
    parser.add_argument("--queue")
    parser.add_argument("--account")
    parser.add_argument("--wait", type=float, default=3600, help="seconds to wait for the first worker")
    parser.add_argument("command", nargs="+", help="dredist's arguments, after --")
    return parser.parse_args()


def main() -> None:
    options = parse()
    tls.isolate_tls_errors()
    cluster = SLURMCluster(
        cores=options.cores,
        processes=options.cores,
        memory=f"{2 * options.cores}GB",
        walltime=options.walltime,
        queue=options.queue,
        account=options.account,
        job_name="dredist",
        interface=options.interface,
        security=True,
        # The workers' keys go here, so the nodes must share it.
        shared_temp_directory=".",
        # Dashboards ask for no certificate, so they stay on loopback.
        scheduler_options={"dashboard_address": "127.0.0.1:0"},
        worker_extra_args=["--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--preload", tls.__name__],
    )
    with cluster, Client(cluster) as client:
        cluster.scale(jobs=options.jobs)
        try:
            client.wait_for_workers(1, timeout=options.wait)
        except TimeoutError:
            sys.exit(f"Slurm started no worker in {options.wait:g} s. Check squeue, or raise --wait.")
        sys.argv = ["dredist", *options.command]
        runpy.run_module("dredist", run_name="__main__")


if __name__ == "__main__":
    main()
