# A page that asks three services at once. One of them calls a database that is not scaled.
load:
  points:
    - {at: 0h, rate: 30}
    - {at: 2h, rate: 150}
    - {at: 3h, rate: 150}
    - {at: 5h, rate: 30}
    - {at: 6h, rate: 30}
  noise: 0.03
target: 500ms
balancer: leastLoaded
tiers:
  - {name: page, serviceTime: 15ms, calls: [search, offers, profile], callMode: Parallel}
  - {name: search, serviceTime: 40ms, cv: 0.6, workers: 2, visits: 3}
  - {name: offers, serviceTime: 110ms, cv: 0.5, workers: 2, visits: 0.4}
  - {name: profile, serviceTime: 25ms, cv: 0.5, calls: [database]}
  - {name: database, serviceTime: 10ms, workers: 64, replicas: 1, dependency: true}
