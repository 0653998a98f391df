apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tailhold.metadata" . | nindent 2 }}
data:
  settings.yaml: |
    endpoints:
      {{- toYaml .Values.prometheus.endpoints | nindent 6 }}
