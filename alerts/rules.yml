# Prometheus alerts for the `metrics` feature. Test changes with `promtool test rules alerts/rules.test.yml`.
groups:
  - name: retry-runtime
    rules:
      # The gauge stays up while half-open, so failed probes do not restart the five minutes.
      - alert: RetryBreakerOpen
        expr: retry_breaker_open > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Breaker {{ $labels.breaker }} has not closed for over 5 minutes"

      # A one-minute rate needs a scrape at least every 30 seconds.
      - alert: RetryRateHigh
        expr: |
          sum by (function) (rate(retry_calls_total{retried="true"}[1m]))
            / sum by (function) (rate(retry_calls_total[1m])) > 0.2
        labels:
          severity: warning
        annotations:
          summary: "Over 20% of calls to {{ $labels.function }} were retried in the last minute"

      - alert: RetryNoRecovery
        expr: retry_consecutive_failures > 10
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.function }} has failed over 10 times in a row"

      # The baseline is the hour that ended 15 minutes ago, so that the incident does not raise it at once.
      - alert: RetryLatencyDoubled
        expr: |
          sum by (function) (rate(retry_call_duration_seconds_sum[5m]))
            / sum by (function) (rate(retry_call_duration_seconds_count[5m]))
          >= 2 * sum by (function) (rate(retry_call_duration_seconds_sum[1h] offset 15m))
            / sum by (function) (rate(retry_call_duration_seconds_count[1h] offset 15m))
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "The mean latency of {{ $labels.function }} has doubled"
