# A single service.
load:
  points:
    - {at: 0h, rate: 30}
    - {at: 2h, rate: 200}
    - {at: 3h, rate: 200}
    - {at: 5h, rate: 30}
    - {at: 6h, rate: 30}
  noise: 0.03
target: 400ms
tiers:
  - {name: api, serviceTime: 80ms, cv: 0.6, workers: 2}
