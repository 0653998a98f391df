# A long chain, where no tier has much of the delay.
load:
  points:
    - {at: 0h, rate: 30}
    - {at: 2h, rate: 120}
    - {at: 3h, rate: 120}
    - {at: 5h, rate: 30}
    - {at: 6h, rate: 30}
  noise: 0.03
target: 900ms
balancer: leastLoaded
tiers:
  - {name: edge, serviceTime: 8ms, cv: 0.7}
  - {name: auth, serviceTime: 15ms, cv: 0.7}
  - {name: cart, serviceTime: 60ms, cv: 0.7}
  - {name: price, serviceTime: 35ms, cv: 0.7}
  - {name: stock, serviceTime: 25ms, cv: 0.7}
  - {name: order, serviceTime: 90ms, cv: 0.7}
  - {name: ledger, serviceTime: 45ms, cv: 0.7}
  - {name: store, serviceTime: 20ms, cv: 0.7}
