#!/usr/bin/env bash
# Run a Dask scheduler and workers with mutual TLS, until interrupted.
# Usage: start.sh DIR      DIR gets the certificates, the logs, and client.env for clients to source.
#
#   HOST     the address to listen on                        127.0.0.1
#   PORT     the scheduler's port; 0 for any free one        8786
#   DASHBOARD_PORT   on loopback only                        8787
#   WORKERS  worker processes of one thread each             the number of cores
#   MEMORY   each worker's limit                             2GB
#   JOIN     a scheduler elsewhere: start only workers. DIR must hold its ca.pem, worker.pem and worker.key.
#
# It keeps to bash 3.2, which macOS has.
set -euo pipefail

folder=${1:?Usage: start.sh DIR}
host=${HOST:-127.0.0.1}
[[ -n ${JOIN:-} ]] || "$(dirname "$0")/certificates.sh" "$folder"
folder=$(cd "$folder" && pwd)
if command -v flock >/dev/null; then
    exec 9>"$folder/lock"
    flock -n 9 || { echo "A cluster is already running from $folder. Stop it, or give another folder." >&2; exit 2; }
fi

tls() {
    local prefix=DASK_DISTRIBUTED__COMM role upper
    printf 'export %s=%q\n' "${prefix}__TLS__CA_FILE" "$folder/ca.pem"
    for role in "$@"; do
        upper=$(tr '[:lower:]' '[:upper:]' <<<"$role")
        printf 'export %s=%q\n' "${prefix}__TLS__${upper}__CERT" "$folder/$role.pem" \
            "${prefix}__TLS__${upper}__KEY" "$folder/$role.key"
    done
}
eval "$(tls scheduler worker)"
export DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION=True
# Dask's profiler and its frequent event-loop tick take about 6% of each worker's core.
export DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED=${DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED:-False}
export DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL=${DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL:-500ms}

fail() {
    echo "$1" >&2
    grep -hE '^[[:alnum:]._]+(Error|Exception): ' "$folder"/*.log | tail -n 3 >&2 || true
    echo "The logs are in $folder." >&2
    exit 1
}

rm -f "$folder/scheduler.log" "$folder/workers.log"
started=()
# shellcheck disable=SC2317,SC2329  # The trap calls it.
stop() {
    kill ${started[@]+"${started[@]}"} 2>/dev/null || true
    wait
    [[ -n ${JOIN:-} ]] || rm -f "$folder/client.env" "$folder/scheduler.json"
}
trap stop EXIT
trap 'exit 0' INT TERM

# Dashboards ask for no certificate, so they stay on loopback whatever HOST is.
address=${JOIN:-}
if [[ -z $address ]]; then
    rm -f "$folder/scheduler.json"
    dask scheduler --protocol tls --host "$host" --port "${PORT:-8786}" --preload dredist.engine.tls \
        --dashboard-address "127.0.0.1:${DASHBOARD_PORT:-8787}" \
        --scheduler-file "$folder/scheduler.json" >"$folder/scheduler.log" 2>&1 &
    started+=($!)
    until address=$(grep -soE 'tls://[^"]+' "$folder/scheduler.json"); do
        kill -0 "${started[0]}" 2>/dev/null || fail "The scheduler did not start."
        sleep 0.2
    done
fi

dask worker "$address" --protocol tls --host "$host" --nworkers "${WORKERS:-$(getconf _NPROCESSORS_ONLN)}" \
    --nthreads 1 --memory-limit "${MEMORY:-2GB}" --no-dashboard --dashboard-address 127.0.0.1:0 \
    --death-timeout 60 --preload dredist.engine.tls >"$folder/workers.log" 2>&1 &
started+=($!)

if [[ -z ${JOIN:-} ]]; then
    { tls client; printf 'export DASK_SCHEDULER_ADDRESS=%q\n' "$address"; } >"$folder/client.env.draft"
    mv "$folder/client.env.draft" "$folder/client.env"
    echo "The scheduler is at $address. In a client's shell: source $folder/client.env"
else
    echo "The workers are joining $address. Their log is $folder/workers.log."
fi
while :; do
    for process in "${started[@]}"; do
        kill -0 "$process" 2>/dev/null || fail "A process of the cluster has ended."
    done
    sleep 0.5
done
