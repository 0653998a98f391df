# Holds the Deployment of apache.yaml to its objective, with the Middleware of traefik.yaml.
# The model: kubectl create configmap web-model --from-file=model.json
apiVersion: tailhold.io/v1alpha1
kind: AdmissionPolicy
metadata: {name: web}
spec:
  targetRef: {name: web}
  objective: {responseTime: 300ms, percentile: 95, maxBlocking: 1%}
  model: {configMapRef: {name: web-model}}
  traffic: {preset: traefik, labels: {router: shop-web@kubernetes}}
  apache:
    configMap: web-tuning
    maxRequestWorkers: {min: 4, max: 256}
  rateLimit:
    min: 20
    traefik: {middleware: web-limit}
  networkPolicy:
    allowFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: traefik}}}]
    metricsFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
