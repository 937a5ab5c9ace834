{{- define "hostprof.name" -}}
{{- $name := ternary .Release.Name (printf "%s-hostprof" .Release.Name) (contains "hostprof" .Release.Name) -}}
{{- $name | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "hostprof.serviceAccount" -}}
{{- if .Values.serviceAccount.create -}}
{{- default (include "hostprof.name" .) .Values.serviceAccount.name -}}
{{- else -}}
{{- required "serviceAccount.name is needed when serviceAccount.create is false" .Values.serviceAccount.name -}}
{{- end -}}
{{- end -}}

{{- define "hostprof.selector" -}}
app.kubernetes.io/name: hostprof
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "hostprof.labels" -}}
{{ include "hostprof.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "hostprof.metadata" -}}
name: {{ include "hostprof.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "hostprof.labels" . | nindent 2 }}
{{- end -}}

{{/* A directory of the node if a path is given, else an emptyDir. */}}
{{- define "hostprof.directory" -}}
{{- if . -}}
hostPath: {path: {{ quote . }}, type: DirectoryOrCreate}
{{- else -}}
emptyDir: {}
{{- end -}}
{{- end -}}
