# docs/operations.md says what to do on each alert.
#
# increase() misses the counts that a series has when it is first scraped, and those may be all the
# failures of a new op. So a series that is younger than the window counts with its whole value. It
# is younger if its server is, or if the server was scraped without it; a failed scrape shows nothing.
groups:
  - name: precision
    rules:
      - record: instance:precision_known:1h
        expr: precision_build_info offset 1h or on (job, instance) time() - precision_start_time_seconds < 3600

      - record: instance:precision_known:10m
        expr: precision_build_info offset 10m or on (job, instance) time() - precision_start_time_seconds < 600

      - record: op_verdict:precision_checks:increase1h
        expr: |
          sum by (project, op, device, verdict) (
            (precision_checks_total unless precision_checks_total offset 1h)
            and on (job, instance) instance:precision_known:1h
            or increase(precision_checks_total[1h]))

      - record: op:precision_checks:pass_ratio1h
        expr: |
          sum without (verdict) (op_verdict:precision_checks:increase1h{verdict="pass"})
          / (sum without (verdict) (op_verdict:precision_checks:increase1h) > 0)

      - record: op_outcome:precision_searches:increase1h
        expr: |
          sum by (project, op, device, outcome) (
            (precision_searches_total unless precision_searches_total offset 1h)
            and on (job, instance) instance:precision_known:1h
            or increase(precision_searches_total[1h]))

      - record: op_le:precision_tolerance_used_ratio_bucket:increase1h
        expr: |
          sum by (project, op, device, le) (
            (precision_tolerance_used_ratio_bucket unless precision_tolerance_used_ratio_bucket offset 1h)
            and on (job, instance) instance:precision_known:1h
            or increase(precision_tolerance_used_ratio_bucket[1h]))

      # A distant check has dozens of lanes, which would hide its own errors.
      - record: code:precision_rpcs:increase10m
        expr: |
          sum by (code) (
            (precision_rpcs_total{method!="Lane"} unless precision_rpcs_total offset 10m)
            and on (job, instance) instance:precision_known:10m
            or increase(precision_rpcs_total{method!="Lane"}[10m]))

      - alert: PrecisionPassRateLow
        expr: op:precision_checks:pass_ratio1h < 0.95
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.op }} on {{ $labels.device }} passed {{ $value | humanizePercentage }} of the last hour's checks"

      - alert: PrecisionToleranceNearlyUsed
        expr: |
          sum without (le) (op_le:precision_tolerance_used_ratio_bucket:increase1h{le=~"1(\\.0)?"})
          - sum without (le) (op_le:precision_tolerance_used_ratio_bucket:increase1h{le=~"0\\.8.*"})
          > 0.5
        for: 5m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.op }} on {{ $labels.device }} has used over 80% of its tolerance"

      - alert: PrecisionDriftOpen
        # Replicas share the history, so each reports the same drifts.
        expr: max by (project, op, device) (precision_open_drifts) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The error of {{ $labels.op }} on {{ $labels.device }} has risen in {{ $value }} series"

      - alert: PrecisionFindingOpen
        expr: max by (project, op, device) (precision_open_findings{known="false"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Open findings of {{ $labels.op }} on {{ $labels.device }}: {{ $value }}"

      - alert: PrecisionSearchUnfinished
        # A search that still runs looks the same, so this waits for longer than one takes.
        expr: max by (project, op, device) (precision_unfinished_searches) > 0
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: "A search of {{ $labels.op }} on {{ $labels.device }} began and never ended"

      - alert: PrecisionFarmSilent
        expr: |
          sum by (project) (max_over_time(op_verdict:precision_checks:increase1h[7d])) > 0
          unless sum by (project) (max_over_time(op_verdict:precision_checks:increase1h[25h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Project {{ $labels.project }} has sent no check for over a day"

      - alert: PrecisionServiceErrors
        expr: |
          sum(code:precision_rpcs:increase10m{code=~"UNAVAILABLE|INTERNAL|UNKNOWN|DATA_LOSS|DEADLINE_EXCEEDED"})
          / sum(code:precision_rpcs:increase10m) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls get no answer"

      - alert: PrecisionReportsNotStored
        expr: |
          sum((precision_unstored_reports_total unless precision_unstored_reports_total offset 10m)
            and on (job, instance) instance:precision_known:10m
            or increase(precision_unstored_reports_total[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: Checks are judged, but the history is not storing them

      - alert: PrecisionDown
        expr: absent(precision_build_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No precisiond answers Prometheus
