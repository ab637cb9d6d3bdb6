groups:
  - name: dredist
    rules:
      - alert: DataShifted
        expr: dredist_monitor_alert == 1 or dredist_monitor_new_alerts > 0
        annotations:
          summary: "The data of {{ $labels.monitor }} is broken or late. Its report says where."
      - alert: MonitorInTrouble
        expr: dredist_monitor_problems > 0 or dredist_monitor_undelivered_alerts > 0
        annotations:
          summary: "{{ $labels.monitor }} failed, left data unjudged, or could not post an alert."
      - alert: MonitorNotRunning
        expr: time() - dredist_monitor_last_run_timestamp_seconds > 26 * 3600
      - alert: MonitorAbsent
        expr: absent(dredist_monitor_problems)
        for: 1h
      # The two below suit daily snapshots.
      - alert: MonitorStillWarmingUp
        expr: dredist_monitor_warming_up == 1
        for: 10d
      - alert: MonitorStillWaiting
        expr: dredist_monitor_waiting_snapshots > 0
        for: 26h
