"""Clusters whose workers come from a batch queue, and the local cluster's patience with a slow restart."""

import asyncio
import time

import dask
import distributed
import pytest
from distributed import Client, Scheduler, SpecCluster, Worker
from distributed.deploy.spec import ProcessInterface

from dredist.engine import cluster, failures, health


class BatchJob(ProcessInterface):
    """As in dask-jobqueue: submitting returns at once, and nothing tells the cluster that a job has ended."""

    def __init__(self, scheduler, name):
        super().__init__()
        self.scheduler, self.name, self.running = scheduler, name, []

    async def leave_queue(self):
        options = {"nthreads": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        self.running = [await Worker(self.scheduler, name=f"{self.name}-{i}", **options) for i in range(2)]

    async def reach_wall_time(self):
        await asyncio.gather(*(worker.close() for worker in self.running))


def test_queued_jobs_are_waited_for_and_ended_ones_are_not(monkeypatch):
    monkeypatch.setenv("DREDIST_WORKER_WAIT", "0")
    scheduler = {"cls": Scheduler, "options": {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}}
    jobs = {f"job-{i}": {"cls": BatchJob, "group": ["-0", "-1"]} for i in range(2)}
    with SpecCluster(jobs, scheduler) as batch, Client(batch, set_as_default=False) as client:
        watch = health.Watch(client)
        for job in list(batch.workers.values()):
            watch.look()
            batch.sync(job.leave_queue)
            while len(batch.observed) < 2:
                time.sleep(0.01)
            watch.look()
            batch.sync(job.reach_wall_time)
            while batch.observed:
                time.sleep(0.01)
        assert batch.plan
        with pytest.raises(failures.ClusterError, match="wall time"):
            watch.look()


def test_the_local_cluster_keeps_a_worker_that_restarts_slowly():
    with dask.config.set({"distributed.deploy.lost-worker-timeout": "1ms"}), cluster.cluster(workers=1):
        client = cluster.client_for(0)
        client.restart_workers(list(client.nthreads()))
        assert client.submit(sum, [1, 2]).result(timeout=60) == 3
        assert len(client.cluster.workers) == 1


def test_a_job_keeps_its_result_when_its_workers_are_slow_to_exit(monkeypatch):
    close, closed = distributed.LocalCluster.close, []

    def close_late(self):
        closed.append(close(self))
        raise TimeoutError

    with monkeypatch.context() as patch, cluster.cluster(workers=1):
        patch.setattr(distributed.LocalCluster, "close", close_late)
    assert len(closed) == 1
