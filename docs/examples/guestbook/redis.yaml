# The guestbook's store: a Redis primary, and two replicas that find it by its Service's name.
# It has no password and keeps nothing on disk.
apiVersion: v1
kind: Service
metadata:
  name: redis-primary
spec:
  selector: {app: guestbook, tier: redis-primary}
  ports:
    - {port: 6379, targetPort: redis}
---
apiVersion: v1
kind: Service
metadata:
  name: redis-replica
spec:
  selector: {app: guestbook, tier: redis-replica}
  ports:
    - {port: 6379, targetPort: redis}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: redis-primary
spec:
  replicas: 1
  strategy:
    type: Recreate # Two primaries would each take half of the entries.
  selector:
    matchLabels: {app: guestbook, tier: redis-primary}
  template:
    metadata:
      labels: {app: guestbook, tier: redis-primary}
    spec:
      securityContext: {runAsUser: 65534, runAsGroup: 65534}
      containers:
        - name: redis
          image: minion.test/redis:1
          command: [redis-server, --save, "", --protected-mode, "no"]
          args: [--repl-diskless-sync-delay, "0"]
          workingDir: /tmp
          ports:
            - {name: redis, containerPort: 6379}
          startupProbe:
            tcpSocket: {port: redis}
            periodSeconds: 1
            failureThreshold: 600
          resources:
            requests: {cpu: 100m, memory: 32Mi}
            limits: {cpu: 500m, memory: 64Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: redis-replica
spec:
  replicas: 2
  selector:
    matchLabels: {app: guestbook, tier: redis-replica}
  template:
    metadata:
      labels: {app: guestbook, tier: redis-replica}
    spec:
      securityContext: {runAsUser: 65534, runAsGroup: 65534}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          labelSelector:
            matchLabels: {app: guestbook, tier: redis-replica}
      containers:
        - name: redis
          image: minion.test/redis:1
          command: [redis-server, --save, "", --protected-mode, "no"]
          args: [--replicaof, redis-primary, "6379"]
          workingDir: /tmp
          ports:
            - {name: redis, containerPort: 6379}
          # It gets no reader until it has copied the primary.
          startupProbe:
            exec:
              command: [sh, -c, "redis-cli info replication | grep -q master_link_status:up"]
            periodSeconds: 1
            timeoutSeconds: 30
            failureThreshold: 600
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 100m, memory: 32Mi}
            limits: {cpu: 500m, memory: 64Mi}
