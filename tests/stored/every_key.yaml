overrides:
  "*": at_most = 1
  app::feed: { max: forever, cap: 1m }
  app::db::save:
    at_most: 0
    timeout: 5s
  app::db::load:
    # at_most: 9
breakers:
  db: &strict
    failures: 2
    cooldown: 10s
  api.example.com:
    <<: *strict
    failures: 1
  payments:
    force: open
limiters:
  api:
    concurrency: 2..200
    rate: 500/m
    burst: 5
    cost_rate: 90000/m
    queue_timeout: 30s
    max_queue: 5000
    max_keys: 64
