# A target for the median.
load:
  points:
    - {at: 0h, rate: 40}
    - {at: 2h, rate: 200}
    - {at: 3h, rate: 200}
    - {at: 5h, rate: 40}
    - {at: 6h, rate: 40}
  noise: 0.03
percentile: 50
target: 250ms
tiers:
  - {name: web, serviceTime: 15ms, cv: 0.6, workers: 2, startup: 15s}
  - {name: app, serviceTime: 120ms, cv: 0.7, workers: 2, startup: 45s}
  - {name: db, serviceTime: 40ms, workers: 2}
