# Prometheus alerts for a Minion cluster. List this file under rule_files, and scrape /metrics of
# every scheduler and every node. If one Prometheus watches several clusters, give each cluster's
# targets a label "cluster", and repeat MinionSchedulerAbsent for each.
groups:
  - name: minion-scheduler
    rules:
      - alert: MinionSchedulerAbsent
        expr: absent(minion_scheduler_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No scheduler answers, so no pod is placed.
          description: Run `systemctl status minion-scheduler`, and check that Prometheus scrapes it.
      - alert: MinionSchedulerNoLeader
        expr: sum by (cluster) (minion_scheduler_leader) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No scheduler leads, so no pod is placed.
          description: Run `minion-scheduler doctor`.
      - alert: MinionSchedulerSeveralLeaders
        expr: sum by (cluster) (minion_scheduler_leader) > 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Several schedulers lead.
          description: Give every replica --ha and the same --scheduler-name.
      - alert: MinionSchedulerNotSubscribed
        expr: minion_scheduler_subscribed == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The scheduler {{ $labels.instance }} does not reach Mesos, so no pod is placed.
          description: Run `minion-scheduler doctor`.
      - alert: MinionSchedulerProblems
        expr: minion_scheduler_problems > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The scheduler {{ $labels.instance }} has problems.
          description: Its /healthz and `minion-scheduler status` list them.
      - alert: MinionSchedulerCredentialExpiring
        expr: minion_scheduler_credential_expiring == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.credential }} of {{ $labels.holder }} is near its end.
          description: Run `minion-scheduler doctor`, which names the file and the remedy.
      - alert: MinionSchedulerCredentialAboutToExpire
        expr: >-
          minion_scheduler_credential_expiry_timestamp_seconds - time() < 3 * 86400
          and minion_scheduler_credential_expiring == 1
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.credential }} of {{ $labels.holder }} has less than 3 days left.
          description: Run `minion-scheduler doctor`, which names the file and the remedy.
      - alert: MinionAgentsUnfit
        expr: minion_scheduler_agents{state="unfit"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} agents cannot start a minion."
          description: Run `minion-scheduler doctor`.
      - alert: MinionNodesUnreachable
        expr: minion_scheduler_unreachable_nodes > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The master has lost the agents of {{ $value }} Nodes.
          description: Run `kubectl get nodes`, and check those hosts.
      - alert: MinionPodsPending
        expr: >-
          minion_scheduler_pending_pods > 0
          and increase(minion_scheduler_launches_total[15m]) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} pods wait, and none has been placed for half an hour."
          description: Run `minion-scheduler status`, which gives each one's reason.
      - alert: MinionLaunchesFailing
        expr: >-
          increase(minion_scheduler_failed_launches_total[15m]) > 5
          and increase(minion_scheduler_failed_launches_total[15m])
          > increase(minion_scheduler_launches_total[15m]) / 4
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than a quarter of the pods' tasks end before they start.
          description: Run `minion-scheduler doctor` and `kubectl get events --all-namespaces`.
      - alert: MinionNodeCertificatesDenied
        expr: increase(minion_scheduler_certificate_applications_total{outcome="denied"}[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Nodes ask for certificates, and get none.
          description: Run `minion-scheduler doctor`, and read the CertificatesDenied events.
      - alert: MinionUpgradeFailed
        expr: minion_scheduler_upgrades{state="failed"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The upgrade of {{ $value }} nodes has failed.
          description: Run `minion-scheduler status --filter=failed`.

  - name: minion-nodes
    rules:
      - alert: MinionNodeProblems
        expr: minion_problems > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The minion {{ $labels.instance }} has problems.
          description: Run `minion status` there, or `kubectl describe node`.
      - alert: MinionNodeCredentialExpiring
        expr: minion_credential_expiring == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.credential }} of the minion {{ $labels.instance }} is near its end.
          description: Run `minion status` there, which names the file.
      - alert: MinionProcessRestarting
        expr: increase(minion_process_restarts_total[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.process }} of the minion {{ $labels.instance }} keeps restarting.
          description: Run `minion logs {{ $labels.process }}` there.
