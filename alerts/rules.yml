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

      # This needs a scrape at least every 30 seconds. `increase` cannot see the first value of a series, and a first
      # burst is what creates one. So a counter is compared with its last value before the minute, and counts whole if it
      # had none or has been reset. `increase` stands in while a scrape is missing.
      - alert: RetryRateHigh
        expr: |
          sum by (function) (
            (retry_calls_total{retried="true"} - last_over_time(retry_calls_total{retried="true"}[5m] offset 1m) >= 0)
              or retry_calls_total{retried="true"} or increase(retry_calls_total{retried="true"}[1m])
          ) / sum by (function) (
            (retry_calls_total - last_over_time(retry_calls_total[5m] offset 1m) >= 0)
              or retry_calls_total or increase(retry_calls_total[1m])
          ) > 0.2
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

  # New series count as they do in `RetryRateHigh`.
  - name: retry-runtime-calls
    rules:
      - alert: RetryLimiterRefusing
        expr: |
          sum by (limiter) (
            (retry_limiter_refused_total - last_over_time(retry_limiter_refused_total[5m] offset 1m) >= 0)
              or retry_limiter_refused_total or increase(retry_limiter_refused_total[1m])
          ) > 0
        labels:
          severity: warning
        annotations:
          summary: "Limiter {{ $labels.limiter }} has refused calls in the last minute"

      # One is enough, since someone has to find out whether it took effect. The timestamp shows a call whose count is
      # the same as before a restart.
      - alert: RetryCallInDoubt
        expr: |
          sum by (function) (
            (retry_calls_total{reason="in_doubt"} - last_over_time(retry_calls_total{reason="in_doubt"}[5m] offset 10m) >= 0)
              or retry_calls_total{reason="in_doubt"} or increase(retry_calls_total{reason="in_doubt"}[10m])
          ) > 0 or count by (function) (
            retry_last_in_doubt_timestamp_seconds != last_over_time(retry_last_in_doubt_timestamp_seconds[5m] offset 10m)
          )
        labels:
          severity: critical
        annotations:
          summary: "A call to {{ $labels.function }} failed, and may have taken effect"
