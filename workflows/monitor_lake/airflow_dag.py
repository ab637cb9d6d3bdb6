"""The monitor as an Airflow 3 DAG. dredist has its own environment, so its dependencies never meet Airflow's."""

import subprocess
from datetime import UTC, datetime, timedelta

from airflow.sdk import dag, task

try:
    from airflow.sdk.exceptions import AirflowFailException
except ImportError:  # Airflow 3.0 and 3.1
    from airflow.exceptions import AirflowFailException

COMMAND = ["/opt/dredist/bin/dredist", "monitor", "run", "/srv/monitor/orders.toml", "--fail-on-alert"]
FINAL = {2: "Some data was not judged, or the configuration is bad.", 3: "The data is broken or late."}


# One run takes up every snapshot that is new, so missed runs need no catching up.
@dag(schedule="30 6 * * *", start_date=datetime(2024, 1, 1, tzinfo=UTC), catchup=False, max_active_runs=1)
def monitor_orders():
    @task(retries=2, retry_delay=timedelta(minutes=10))
    def monitor():
        done = subprocess.run(COMMAND, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        print(done.stdout)
        if done.returncode in FINAL:
            raise AirflowFailException(FINAL[done.returncode])
        done.check_returncode()

    monitor()


monitor_orders()
