# What the scheduler's replicas share. Set the two addresses, and any other flags, before you apply
# it. A replica reads scheduler.yaml only as it starts.
apiVersion: v1
kind: ConfigMap
metadata:
  name: minion-scheduler
  namespace: kube-system
  labels: {app.kubernetes.io/name: minion-scheduler}
data:
  scheduler.yaml: |
    # HOST:PORT,... or zk://HOST:PORT,.../PATH
    mesos-master: mesos.example:5050
    # Set one of these two; the first needs rbac-certificates.yaml.
    #issue-node-certificates: true
    #minion-kubeconfig: /etc/minion/kubeconfig
  kubeconfig: |
    apiVersion: v1
    kind: Config
    clusters:
      - name: cluster
        cluster:
          # The server of /etc/kubernetes/admin.conf. The cluster IP of the Service "kubernetes"
          # would need a kube-proxy, which may itself be waiting to be scheduled.
          server: https://kubernetes.example:6443
          certificate-authority: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt
    users:
      - name: service-account
        user:
          # The node renews the token, and the scheduler reads it again.
          tokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
    contexts:
      - name: default
        context: {cluster: cluster, user: service-account}
    current-context: default
