# A route in the namespace shop, and its limit. Traefik needs metrics.prometheus.addRoutersLabels.
apiVersion: traefik.io/v1alpha1
kind: Middleware
metadata:
  name: web-limit
  annotations: {tailhold.io/admission-policy: web}
spec:
  rateLimit:
    # The policy sets these two, and puts them back when it is deleted.
    average: 10000
    burst: 100
    # The average is a whole number, so a longer period makes finer limits.
    period: 10s
    # One bucket for the route. The default is one for each client.
    sourceCriterion: {requestHost: true}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
  annotations: {traefik.ingress.kubernetes.io/router.middlewares: shop-web-limit@kubernetescrd}
spec:
  rules:
    - http:
        paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {name: http}}}}]
