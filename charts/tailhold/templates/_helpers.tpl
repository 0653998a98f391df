{{- define "tailhold.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-tailhold" .Release.Name) (contains "tailhold" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{/* For objects outside the release's namespace, where releases of one name would clash. */}}
{{- define "tailhold.globalName" -}}
{{ include "tailhold.fullname" . }}.{{ .Release.Namespace }}
{{- end -}}

{{- define "tailhold.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "tailhold.fullname" .) -}}
{{- end -}}

{{- define "tailhold.selector" -}}
app.kubernetes.io/name: tailhold
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "tailhold.labels" -}}
{{ include "tailhold.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- with .Values.commonLabels }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{/* Ends in the labels, so that a caller can add more. */}}
{{- define "tailhold.metadata" -}}
name: {{ include "tailhold.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "tailhold.labels" . | nindent 2 }}
{{- end -}}

{{- define "tailhold.image" -}}
{{- with .Values.image -}}
{{- with .registry }}{{ . }}/{{ end }}{{ .repository }}
{{- if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end -}}
{{- end -}}
{{- end -}}

{{- define "tailhold.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "tailhold.serviceAccount" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end -}}

{{/* Grants rules in each of the namespaces, or cluster-wide. It takes the root, a suffix for the name, and the rules. */}}
{{- define "tailhold.grant" -}}
{{- $root := index . 0 }}
{{- $name := print (include "tailhold.globalName" $root) (index . 1) }}
{{- $rules := index . 2 | trim }}
{{- $kind := ternary "ClusterRole" "Role" (empty $root.Values.namespaces) }}
{{- range $namespace := $root.Values.namespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "tailhold.labels" $root | nindent 4 }}
rules:
  {{- $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "tailhold.labels" $root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
{{ include "tailhold.subjects" $root }}
{{- end }}
{{- end }}
