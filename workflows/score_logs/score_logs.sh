#!/usr/bin/env bash
# Judge days of a raw log against the days before them: what is new, surged or fell silent, and what followed.
# Safe to run again at any time.
# Usage: score_logs.sh LOG OUT [more flags for dredist outliers]      LOG is a file, a folder or a quoted glob.
# Exit code: 3 a new day alerts; else 1 or 2 a day could not be judged; else 0.
set -uo pipefail

usage="Usage: score_logs.sh LOG OUT"
log=${1:?$usage} out=${2:?$usage}
shift 2
cluster=(${DASK_SCHEDULER_ADDRESS:+--scheduler "$DASK_SCHEDULER_ADDRESS"})

status=0
for day in ${DAYS:-$(date -u -d yesterday +%F)}; do
    first=$(date -u -d "$day - ${HISTORY:-14} days" +%F) && next=$(date -u -d "$day + 1 day" +%F) || exit 2
    folder=$out/$day
    [[ -f $folder/summary.json ]] && continue
    period=(--time time --split "$day" --where "time >= '$first' and time < '$next'")
    for try in 1 2 3; do
        dredist outliers "$log" "${period[@]}" --out "$folder" --flagged-only \
            --fail-on-alert "${cluster[@]}" "$@"
        code=$?
        # 1 is a failure that may pass; the next try keeps the fit and the finished partitions.
        ((code == 1 && try < 3)) || break
        sleep "${PAUSE:-30}"
    done
    ((code == 130)) && exit 130
    # An alert is given only once, whereas a day that failed comes up again in the next run.
    ((code != 0 && status != 3)) && status=$code
done
exit "$status"
