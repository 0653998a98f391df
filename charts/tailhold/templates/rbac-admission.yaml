{{- if and .Values.rbac.create .Values.admission.enabled }}
{{- $kind := ternary "ClusterRole" "Role" (empty .Values.namespaces) }}
{{- $name := printf "%s-admission" (include "tailhold.globalName" .) }}
{{- range $namespace := .Values.namespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "tailhold.labels" $ | nindent 4 }}
rules:
  # Follow policies, and report on them.
  - {apiGroups: [tailhold.io], resources: [admissionpolicies], verbs: [list, watch]}
  - {apiGroups: [tailhold.io], resources: [admissionpolicies/status], verbs: [patch]}
  # Read models, and write the settings that agents read.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, create, update]}
  # Give a pod its turn to reload, with an annotation. RBAC cannot limit a patch to that.
  - {apiGroups: [""], resources: [pods], verbs: [list, patch]}
  # Read the pod template, and annotate it to roll out another ListenBacklog.
  - {apiGroups: [apps], resources: [deployments], verbs: [get, patch]}
  # Set the numbers of limiters that have opted in, and put theirs back.
  - {apiGroups: [traefik.io], resources: [middlewares], verbs: [get, list, update]}
  - {apiGroups: [gateway.envoyproxy.io], resources: [backendtrafficpolicies], verbs: [get, list, update]}
  # Make the limiter the only way in, and name the policies that leave another.
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, list, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "tailhold.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
{{ include "tailhold.subjects" $ }}
{{- end }}
{{- end }}
