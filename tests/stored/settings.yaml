overrides:
  "app::db::*":
    max: 1
    base: 5s
  app::mail::send: max = 0
breakers:
  db:
    failures: 3
    cooldown: 10s
budgets:
  db:
    ratio: 50%
    min_calls: 0
