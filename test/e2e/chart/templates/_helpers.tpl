{{/* What the restricted Pod Security Standard asks of a container. */}}
{{- define "greeter.container" -}}
image: {{ .Values.image | quote }}
securityContext:
  runAsNonRoot: true
  runAsUser: 65534
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* A script that prints the answer of each replica, which it finds through DNS. */}}
{{- define "greeter.askAll" -}}
{{- range until (int .Values.replicas) -}}
until timeout 5 wget -qO- {{ $.Release.Name }}-{{ . }}.{{ $.Release.Name }}:8080 2>/dev/null; do sleep 1; done;
{{- end }}
{{- end }}
