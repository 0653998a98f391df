{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "tailhold.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "tailhold.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  {{- with .Values.networkPolicy.metricsFrom }}
  ingress:
    - ports: [{port: metrics}]
      from:
        {{- toYaml . | nindent 8 }}
  {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
