# One replica of the scheduler. Apply it for each control-plane node, with the node's name and the
# image in place of the two words between at signs.
#
# Nothing is left to schedule the scheduler once it has replaced kube-scheduler, and even the pods
# of a DaemonSet wait for one. So each node has its own DaemonSet, whose pod is born with its
# nodeName. A static pod would need no scheduler either, but can have no service account.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: "minion-scheduler-@NODE@"
  namespace: kube-system
  labels: {app.kubernetes.io/name: minion-scheduler}
spec:
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: minion-scheduler
      app.kubernetes.io/instance: "@NODE@"
  template:
    metadata:
      labels: *labels
    spec:
      nodeName: "@NODE@"
      tolerations: [{operator: Exists}]
      priorityClassName: system-cluster-critical
      serviceAccountName: minion-scheduler
      # Mesos agents fetch the minion from the leader, and reach no pod address before they have it.
      # Nor can the scheduler wait for the pod network, or for the cluster's DNS.
      hostNetwork: true
      dnsPolicy: Default
      # A Service named "minion" would otherwise set MINION_PORT, which is the flag --port.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: scheduler
          image: "@IMAGE@"
          args:
            - --ha
            - --address=$(NODE_IP)
            - --config=/etc/minion/settings/scheduler.yaml
            - --kubeconfig=/etc/minion/settings/kubeconfig
          env:
            - name: NODE_IP
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
          ports:
            - {name: scheduler, containerPort: 10251}
          # Not /healthz, which fails while Mesos or the API server is away. A restart mends neither.
          # With tls-cert-file, give both probes the scheme HTTPS.
          livenessProbe:
            httpGet: {path: /livez, port: scheduler, scheme: HTTP}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: scheduler, scheme: HTTP}
            periodSeconds: 2
            timeoutSeconds: 5
          # No limits: its memory grows with the cluster.
          resources:
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: settings, mountPath: /etc/minion/settings, readOnly: true}
            - {name: secrets, mountPath: /etc/minion/secrets, readOnly: true}
      volumes:
        - name: settings
          configMap: {name: minion-scheduler}
        # For the files that flags name, such as --mesos-authentication-secret-file.
        - name: secrets
          secret: {secretName: minion-scheduler, optional: true}
