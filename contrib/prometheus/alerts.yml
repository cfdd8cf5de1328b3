# Example alerts, for a scrape job named pillard.
groups:
  - name: pillard
    rules:
      - alert: PillardDown
        expr: up{job="pillard"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Minions that refresh their pillar get errors. See journalctl -u pillard.

      - alert: PillardRequestsFail
        expr: increase(pillard_request_errors_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Some minions got errors in place of a pillar. See journalctl -u pillard.

      - alert: PillardEngineAway
        expr: pillard_engine_connected == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No task runs and no minion is refreshed. Is the Salt master running? See pillarctl doctor.

      - alert: PillardSlow
        expr: histogram_quantile(0.99, rate(pillard_request_duration_seconds_bucket[10m])) > 2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Some requests take seconds. pillarctl stats names the files.

      - alert: PillardHandsBackMore
        expr: >
          rate(pillard_hand_backs_total[1h]) / rate(pillard_requests_total[1h])
          > 1 + rate(pillard_hand_backs_total[1h] offset 1d) / rate(pillard_requests_total[1h] offset 1d)
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Salt renders more files than yesterday. pillarctl stats says why.

      - alert: PillardRestarts
        expr: changes(pillard_start_time_seconds[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: The daemon keeps restarting. See journalctl -u pillard.

      - alert: PillardStoreDamaged
        expr: pillard_damaged_rows > 0
        labels: {severity: critical}
        annotations:
          summary: Part of the store does not open. Run pillarctl check.

      - alert: PillardDiskNearlyFull
        expr: pillard_disk_free_bytes < 256 * 2^20
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Writes will soon be refused. Free some space.

      - alert: PillardEtcdDown
        expr: pillard_etcd_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Writes are refused, and minions get errors or stale answers. Run pillarctl status.

      - alert: PillardTreesDiffer
        expr: pillard_etcd_trees_differ == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The masters have different SLS files or git commits. Run pillarctl status.

      - alert: PillardGitStale
        expr: pillard_git_age_seconds > 900 and pillard_git_remotes_failing > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A git remote can't be fetched, so minions get an old commit. Run pillarctl git status.

      - alert: PillardConfigBad
        expr: pillard_config_reload_failed == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The config was refused, and the next start may fail. Run pillarctl reload.

      - alert: PillardMemoryHigh
        expr: pillard_process_resident_memory_bytes > 2^30
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The daemon holds more than 1 GiB. Lower the limit memory_bytes, or raise this one.
