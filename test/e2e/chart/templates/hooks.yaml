{{/* Each hook prints what it finds at its point. The Jobs are kept, so that their logs can be read. */}}
{{- $askAll := include "greeter.askAll" . }}
{{- $noServer := printf "until nslookup -type=a %s.%s.svc.cluster.local 2>&1 | grep -q NXDOMAIN; do sleep 1; done; echo no server" .Release.Name .Release.Namespace }}
{{- range $hook, $script := dict "pre-install" $noServer "post-install" $askAll "pre-upgrade" $askAll "post-upgrade" $askAll "pre-delete" $askAll "post-delete" $noServer }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $.Release.Name }}-{{ $hook }}
  annotations: {helm.sh/hook: {{ $hook }}}
spec:
  backoffLimit: 0
  template:
    metadata:
      labels: {hook-of: {{ $.Release.Name }}}
    spec:
      restartPolicy: Never
      containers:
        - name: main
          {{- include "greeter.container" $ | nindent 10 }}
          command: [sh, -c, {{ $script | quote }}]
{{- end }}
