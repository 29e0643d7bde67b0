# promtool test rules rules_test.yml. Each alert has a case that fires and one that must not.
rule_files: [rules.yml]
evaluation_interval: 5m

tests:
  - interval: 5m
    input_series:
      - {series: 'precision_checks_total{op="steady",device="d",verdict="pass"}', values: 0+99x40}
      - {series: 'precision_checks_total{op="steady",device="d",verdict="fail"}', values: 0+1x40}
      - {series: 'precision_checks_total{op="crashing",device="d",verdict="pass"}', values: 0+9x40}
      - {series: 'precision_checks_total{op="crashing",device="d",verdict="error"}', values: 0+1x40}
      - {series: precision_build_info, values: 1+0x40}
      # It has failed by the time it is first scraped, and never changes.
      - {series: 'precision_checks_total{op="new",device="d",verdict="pass"}', values: _x20 0+0x20}
      - {series: 'precision_checks_total{op="new",device="d",verdict="fail"}', values: _x20 3+0x20}
    alert_rule_test:
      - alertname: PrecisionPassRateLow
        eval_time: 2h
        exp_alerts:
          - &crashing
            exp_labels: {op: crashing, device: d, severity: warning}
            exp_annotations: {summary: "crashing on d passed 90% of the last hour's checks"}
          - exp_labels: {op: new, device: d, severity: warning}
            exp_annotations: {summary: "new on d passed 0% of the last hour's checks"}
      - {alertname: PrecisionPassRateLow, eval_time: 3h, exp_alerts: [*crashing]}

  - interval: 5m
    input_series:
      - {series: 'precision_tolerance_used_ratio_bucket{op="easy",device="d",le="0.8"}', values: 0+5x40}
      - {series: 'precision_tolerance_used_ratio_bucket{op="easy",device="d",le="1"}', values: 0+5x40}
      - {series: 'precision_tolerance_used_ratio_bucket{op="close",device="d",le="0.8"}', values: 0+4x40}
      - {series: 'precision_tolerance_used_ratio_bucket{op="close",device="d",le="1"}', values: 0+5x40}
    alert_rule_test:
      - alertname: PrecisionToleranceNearlyUsed
        eval_time: 2h
        exp_alerts:
          - exp_labels: {op: close, device: d, severity: info}
            exp_annotations: {summary: close on d has used over 80% of its tolerance}

  - interval: 5m
    input_series:
      - {series: 'precision_open_drifts{op="matmul",device="d",instance="1"}', values: 2+0x5 0+0x5}
      - {series: 'precision_open_drifts{op="matmul",device="d",instance="2"}', values: 2+0x5 0+0x5}
    alert_rule_test:
      - alertname: PrecisionDriftOpen
        eval_time: 20m
        exp_alerts:
          - exp_labels: {op: matmul, device: d, severity: warning}
            exp_annotations: {summary: The error of matmul on d has risen in 2 series}
      - {alertname: PrecisionDriftOpen, eval_time: 40m}

  - interval: 5m
    input_series:
      - {series: 'precision_open_findings{op="softmax",device="d",known="false",instance="1"}', values: 2+0x5 0+0x5}
      - {series: 'precision_open_findings{op="softmax",device="d",known="false",instance="2"}', values: 2+0x5 0+0x5}
      - {series: 'precision_open_findings{op="softmax",device="d",known="true",instance="1"}', values: 3+0x11}
      - {series: 'precision_unfinished_searches{op="slow",device="d",outcome="unfinished"}', values: 1+0x30 0+0x30}
      - {series: 'precision_unfinished_searches{op="killed",device="d",outcome="unfinished"}', values: 1+0x60}
    alert_rule_test:
      - alertname: PrecisionFindingOpen
        eval_time: 20m
        exp_alerts:
          - exp_labels: {op: softmax, device: d, severity: warning}
            exp_annotations: {summary: "Open findings of softmax on d: 2"}
      - {alertname: PrecisionFindingOpen, eval_time: 40m}
      - {alertname: PrecisionSearchUnfinished, eval_time: 2h}
      - alertname: PrecisionSearchUnfinished
        eval_time: 4h
        exp_alerts:
          - exp_labels: {op: killed, device: d, severity: warning}
            exp_annotations: {summary: A search of killed on d began and never ended}

  - interval: 5m
    input_series:
      - {series: 'precision_checks_total{project="nightly",verdict="pass"}', values: 9+0x287 18+0x100}
      - {series: 'precision_checks_total{project="gone",verdict="pass"}', values: 9+0x388}
      - {series: precision_build_info, values: 1+0x388}
      - {series: precision_start_time_seconds, values: 0+0x388}
    alert_rule_test:
      - {alertname: PrecisionFarmSilent, eval_time: 23h}
      - alertname: PrecisionFarmSilent
        eval_time: 30h
        exp_alerts:
          - exp_labels: {project: gone, severity: warning}
            exp_annotations: {summary: Project gone has sent no check for over a day}

  - interval: 1m
    input_series:
      - {series: 'precision_rpcs_total{code="OK"}', values: 0+4x80}
      - {series: 'precision_rpcs_total{code="INVALID_ARGUMENT"}', values: 0+5x80}
      - {series: 'precision_rpcs_total{code="UNAVAILABLE"}', values: 0+0x30 1+1x50}
      - {series: 'precision_rpcs_total{code="OK",method="Lane"}', values: 0+400x80}
      - {series: precision_unstored_reports_total, values: 0+0x30 1+1x50}
      - {series: precision_build_info, values: 1+0x30}
    alert_rule_test:
      - {alertname: PrecisionServiceErrors, eval_time: 25m}
      - {alertname: PrecisionReportsNotStored, eval_time: 25m}
      - {alertname: PrecisionDown, eval_time: 25m}
      - alertname: PrecisionServiceErrors
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: 10% of calls get no answer}
      - alertname: PrecisionReportsNotStored
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Checks are judged, but the history is not storing them"}
      - alertname: PrecisionDown
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No precisiond answers Prometheus}

  # Scrapes fail from minute 100 to 110, long after the only failures and the only lost report.
  - interval: 1m
    input_series:
      - {series: precision_build_info, values: 1+0x99 stale _x9 1+0x100}
      - {series: precision_start_time_seconds, values: -9999+0x99 stale _x9 -9999+0x100}
      - {series: precision_unstored_reports_total, values: 7+0x99 stale _x9 7+0x100}
      - {series: 'precision_checks_total{op="o",verdict="fail"}', values: 900+0x99 stale _x9 900+0x100}
      - {series: 'precision_checks_total{op="o",verdict="pass"}', values: 0+1x99 stale _x9 110+1x100}
    alert_rule_test:
      - {alertname: PrecisionReportsNotStored, eval_time: 5m}
      - {alertname: PrecisionReportsNotStored, eval_time: 115m}
      - {alertname: PrecisionPassRateLow, eval_time: 30m}
      - {alertname: PrecisionPassRateLow, eval_time: 165m}

  # One replica restarts at minute 100 and another is new. Each loses a report before it is scraped.
  - interval: 1m
    input_series:
      - {series: 'precision_build_info{instance="1"}', values: 1+0x200}
      - {series: 'precision_start_time_seconds{instance="1"}', values: -9999+0x99 6000+0x100}
      - {series: 'precision_unstored_reports_total{instance="1"}', values: 7+0x99 1+0x100}
      - {series: 'precision_build_info{instance="2"}', values: _x150 1+0x50}
      - {series: 'precision_start_time_seconds{instance="2"}', values: _x150 9000+0x50}
      - {series: 'precision_unstored_reports_total{instance="2"}', values: _x150 1+0x50}
    alert_rule_test:
      - alertname: PrecisionReportsNotStored
        eval_time: 105m
        exp_alerts: &lost
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "Checks are judged, but the history is not storing them"}
      - {alertname: PrecisionReportsNotStored, eval_time: 130m}
      - {alertname: PrecisionReportsNotStored, eval_time: 155m, exp_alerts: *lost}
