apiVersion: v1
kind: Service
metadata:
  {{- include "tailhold.metadata" . | nindent 2 }}
spec:
  # Headless, since each replica must be scraped for itself.
  clusterIP: None
  selector:
    {{- include "tailhold.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
