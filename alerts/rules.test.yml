rule_files:
  - rules.yml
evaluation_interval: 30s

# Each test has one series that must fire and one that must not.
tests:
  - interval: 1m
    input_series:
      - { series: 'retry_breaker_open{breaker="stuck"}', values: "0 1x10 0" }
      - { series: 'retry_breaker_open{breaker="flapping"}', values: "0 1 1 1 1 0 1 1 1 1 0 0 0" }
    alert_rule_test:
      - { alertname: RetryBreakerOpen, eval_time: 5m }
      - alertname: RetryBreakerOpen
        eval_time: 7m
        exp_alerts:
          - exp_labels: { breaker: stuck, severity: critical }
            exp_annotations: { summary: Breaker stuck has not closed for over 5 minutes }
      - { alertname: RetryBreakerOpen, eval_time: 12m }

  - interval: 15s
    input_series:
      - { series: 'retry_calls_total{function="flaky", retried="true"}', values: "0+0x8 21+21x8" }
      - { series: 'retry_calls_total{function="flaky", retried="false"}', values: "0+79x17" }
      - { series: 'retry_calls_total{function="fine", retried="true"}', values: "0+19x17" }
      - { series: 'retry_calls_total{function="fine", retried="false"}', values: "0+81x17" }
    alert_rule_test:
      - { alertname: RetryRateHigh, eval_time: 2m }
      - alertname: RetryRateHigh
        eval_time: 4m
        exp_alerts:
          - exp_labels: { function: flaky, severity: warning }
            exp_annotations: { summary: Over 20% of calls to flaky were retried in the last minute }

  - interval: 1m
    input_series:
      - { series: 'retry_consecutive_failures{function="dead"}', values: "0 10 11 0" }
      - { series: 'retry_consecutive_failures{function="recovering"}', values: "9 0 10 0" }
    alert_rule_test:
      - { alertname: RetryNoRecovery, eval_time: 1m }
      - alertname: RetryNoRecovery
        eval_time: 2m
        exp_alerts:
          - exp_labels: { function: dead, severity: critical }
            exp_annotations: { summary: dead has failed over 10 times in a row }
      - { alertname: RetryNoRecovery, eval_time: 3m }

  - interval: 1m
    input_series:
      - { series: 'retry_call_duration_seconds_sum{function="slow"}', values: "0+10x80 821+21x10" }
      - { series: 'retry_call_duration_seconds_count{function="slow"}', values: "0+100x91" }
      - { series: 'retry_call_duration_seconds_sum{function="busier"}', values: "0+10x80 857+57x10" }
      - { series: 'retry_call_duration_seconds_count{function="busier"}', values: "0+100x80 8300+300x10" }
    alert_rule_test:
      - { alertname: RetryLatencyDoubled, eval_time: 80m }
      - alertname: RetryLatencyDoubled
        eval_time: 90m
        exp_alerts:
          - exp_labels: { function: slow, severity: warning }
            exp_annotations: { summary: The mean latency of slow has doubled }

  # A series does not exist until its first call.
  - interval: 15s
    input_series:
      - { series: 'retry_calls_total{function="burst", retried="true"}', values: "_x12 500x12" }
      - { series: 'retry_calls_total{function="burst", retried="false"}', values: "0+79x24" }
      - { series: 'retry_calls_total{function="blip", retried="true"}', values: "_x12 5x12" }
      - { series: 'retry_calls_total{function="blip", retried="false"}', values: "0+79x24" }
    alert_rule_test:
      - alertname: RetryRateHigh
        eval_time: 3m30s
        exp_alerts:
          - exp_labels: { function: burst, severity: warning }
            exp_annotations: { summary: Over 20% of calls to burst were retried in the last minute }
      - { alertname: RetryRateHigh, eval_time: 5m }

  - interval: 15s
    input_series:
      - { series: 'retry_limiter_refused_total{limiter="full"}', values: "0x7 9x20" }
      - { series: 'retry_limiter_refused_total{limiter="new"}', values: "_x8 9x20" }
      - { series: 'retry_limiter_refused_total{limiter="calm"}', values: "0x28" }
    alert_rule_test:
      - alertname: RetryLimiterRefusing
        eval_time: 2m30s
        exp_alerts:
          - exp_labels: { limiter: full, severity: warning }
            exp_annotations: { summary: Limiter full has refused calls in the last minute }
          - exp_labels: { limiter: new, severity: warning }
            exp_annotations: { summary: Limiter new has refused calls in the last minute }
      - { alertname: RetryLimiterRefusing, eval_time: 5m }

  - interval: 1m
    input_series:
      - { series: 'retry_calls_total{function="pay", reason="in_doubt"}', values: "_x5 1x24 2x5" }
      - { series: 'retry_calls_total{function="read", reason="exhausted"}', values: "0+1x35" }
    alert_rule_test:
      - alertname: RetryCallInDoubt
        eval_time: 6m
        exp_alerts: &in_doubt
          - exp_labels: { function: pay, severity: critical }
            exp_annotations: { summary: "A call to pay failed, and may have taken effect" }
      - { alertname: RetryCallInDoubt, eval_time: 20m }
      - { alertname: RetryCallInDoubt, eval_time: 31m, exp_alerts: *in_doubt }

  # The process restarts, and its first call in doubt gives the count that it had before.
  - interval: 1m
    input_series:
      - { series: 'retry_calls_total{function="pay", reason="in_doubt"}', values: "1x29 stale 1x20" }
      - { series: 'retry_last_in_doubt_timestamp_seconds{function="pay"}', values: "0x29 stale 1850x20" }
    alert_rule_test:
      - { alertname: RetryCallInDoubt, eval_time: 29m }
      - { alertname: RetryCallInDoubt, eval_time: 32m, exp_alerts: *in_doubt }
      - { alertname: RetryCallInDoubt, eval_time: 45m }

  # Two scrapes fail. Nothing had happened lately, except to `late`, which moves during the gap.
  - interval: 15s
    input_series:
      - { series: 'retry_calls_total{function="pay", reason="in_doubt"}', values: "2x99 stale _ 2x80" }
      - { series: 'retry_calls_total{function="get", retried="true"}', values: "900x99 stale _ 900x80" }
      - { series: 'retry_calls_total{function="get", retried="false"}', values: "0+2x99 stale _ 204+2x80" }
      - { series: 'retry_limiter_refused_total{limiter="calm"}', values: "5x99 stale _ 5x80" }
      - { series: 'retry_limiter_refused_total{limiter="late"}', values: "5x99 stale _ 6x80" }
    alert_rule_test:
      - { alertname: RetryRateHigh, eval_time: 26m }
      - { alertname: RetryCallInDoubt, eval_time: 35m }
      - alertname: RetryLimiterRefusing
        eval_time: 26m
        exp_alerts:
          - exp_labels: { limiter: late, severity: warning }
            exp_annotations: { summary: Limiter late has refused calls in the last minute }
