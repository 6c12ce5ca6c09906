"""docs/pods.md lists every field and every difference, and says of each what is true."""

import json
import re
import subprocess

import yaml

from cluster import REPOSITORY, binary, scaled

PAGE = (REPOSITORY / "docs" / "pods.md").read_text()
SUPPORT = dict(re.findall(r"^\| `((?:spec|container)\.\S+)` \| (yes|partly|no) \|", PAGE, re.M))

# For each row, a value of its outermost field that is not the default. A "container" is an init
# container, which can have the most.
SAMPLES = yaml.safe_load("""
spec:
  activeDeadlineSeconds: 5
  affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: a}]}}
  automountServiceAccountToken: false
  containers: [{name: a, image: i}, {name: b, image: i}]
  dnsConfig: {nameservers: [10.0.0.1], searches: [a], options: [{name: a, value: b}]}
  dnsPolicy: Default
  enableServiceLinks: false
  hostAliases: [{ip: 10.0.0.1, hostnames: [a]}]
  hostIPC: true
  hostNetwork: true
  hostPID: true
  hostUsers: false
  hostname: a
  hostnameOverride: a
  initContainers: [{name: a, image: i}]
  nodeName: a
  nodeSelector: {a: b}
  os: {name: linux}
  overhead: {cpu: 1}
  preemptionPolicy: Never
  priority: 1
  priorityClassName: a
  readinessGates: [{conditionType: a}]
  resources: {limits: {cpu: 1}}
  restartPolicy: Never
  runtimeClassName: a
  schedulerName: a
  securityContext: {fsGroup: 1, fsGroupChangePolicy: OnRootMismatch, runAsGroup: 1, runAsUser: 1,
                    runAsNonRoot: true, seccompProfile: {type: RuntimeDefault},
                    supplementalGroups: [1], sysctls: [{name: kernel.shm_rmid_forced, value: "1"}],
                    windowsOptions: {runAsUserName: a}, appArmorProfile: {type: Unconfined},
                    seLinuxChangePolicy: Recursive, seLinuxOptions: {type: a},
                    supplementalGroupsPolicy: Strict}
  setHostnameAsFQDN: true
  shareProcessNamespace: true
  subdomain: a
  terminationGracePeriodSeconds: 1
  tolerations: [{operator: Exists}]
  topologySpreadConstraints: [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: DoNotSchedule}]
  volumes: [{name: a, emptyDir: {medium: Memory}}, {name: b, hostPath: {path: /a}},
            {name: c, downwardAPI: {}}, {name: d, projected: {}},
            {name: e, emptyDir: {sizeLimit: 1Mi}}, {name: f, nfs: {server: a, path: /a}}]
  volumes.image: [{name: a, image: {reference: a}}]
  volumes.iscsi: [{name: a, iscsi: {targetPortal: a, iqn: a, lun: 0}}]
  volumes.emptyDir.medium: [{name: a, emptyDir: {medium: HugePages}}]
container:
  args: [a]
  command: [a]
  env: [{name: A, value: a}, {name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
  env.valueFrom.fileKeyRef: [{name: A, valueFrom: {fileKeyRef: {key: A, path: a, volumeName: v}}}]
  image: a
  imagePullPolicy: Never
  lifecycle: {postStart: {httpGet: {port: 1}}, preStop: {sleep: {seconds: 1}}}
  lifecycle.stopSignal: {stopSignal: SIGINT}
  livenessProbe: {grpc: {port: 1}}
  name: a
  ports: [{containerPort: 1, hostPort: 1, hostIP: 10.0.0.1, name: a, protocol: UDP}]
  readinessProbe: {httpGet: {port: 1}}
  resizePolicy: [{resourceName: cpu, restartPolicy: RestartContainer}]
  resources: {limits: {cpu: 1, memory: 1Gi, ephemeral-storage: 1Gi, example.com/seat: 1}}
  resources.limits.hugepages-2Mi: {limits: {cpu: 1, hugepages-2Mi: 2Mi}}
  restartPolicy: Always
  restartPolicyRules: [{action: Restart, exitCodes: {operator: In, values: [1]}}]
  securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, runAsGroup: 1,
                    readOnlyRootFilesystem: true, runAsNonRoot: true, runAsUser: 1,
                    seccompProfile: {type: Localhost, localhostProfile: a},
                    appArmorProfile: {type: Unconfined}, seLinuxOptions: {type: a}}
  securityContext.procMount: {procMount: Unmasked}
  startupProbe: {tcpSocket: {port: 1}}
  stdin: true
  stdinOnce: true
  terminationMessagePath: /a
  terminationMessagePolicy: FallbackToLogsOnError
  tty: true
  volumeMounts: [{name: v, mountPath: /a, readOnly: true, subPath: a,
                  mountPropagation: HostToContainer},
                 {name: v, mountPath: /b, readOnly: true, recursiveReadOnly: Enabled},
                 {name: v, mountPath: /c, mountPropagation: Bidirectional}]
  workingDir: /a
""")
# `minion check` reads static pods, which can have none of these.
NEED_AN_API_SERVER = {"spec.ephemeralContainers", "spec.imagePullSecrets", "spec.resourceClaims",
                      "spec.schedulingGates", "spec.serviceAccount", "spec.serviceAccountName",
                      "container.envFrom", "container.volumeDevices"}


def test_the_table_has_every_field_of_the_api_servers_schema(control_plane):
    api = control_plane.admin.request("GET", "/openapi/v3/api/v1").json()
    assert {name for name in SUPPORT if name.count(".") == 1} == {
        f"{owner}.{field}" for owner, kind in (("spec", "PodSpec"), ("container", "Container"))
        for field in api["components"]["schemas"][f"io.k8s.api.core.v1.{kind}"]["properties"]}


def test_partly_marks_the_fields_that_have_exceptions():
    assert {name for name, support in SUPPORT.items() if support == "partly"} == {
        ".".join(name.split(".")[:2]) for name in SUPPORT if name.count(".") > 1}


def test_each_refusal_has_its_reason():
    assert re.findall(r"^\| `(\S+)` \| no \|[^|]{0,30}\|$", PAGE, re.M) == []


def refused_by_check(row):
    owner, path = row.split(".", 1)
    given = {path.split(".")[0]: SAMPLES[owner][path]}
    if owner == "container":
        given = {"initContainers": [{"name": "side", "image": "i", "restartPolicy": "Always",
                                     "securityContext": {"privileged": True}, **given}]}
    spec = {"containers": [{"name": "main", "image": "i"}], "volumes": [{"name": "v"}], **given}
    manifest = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec}
    result = subprocess.run([binary("minion"), "check", "-"], input=json.dumps(manifest), text=True,
                            capture_output=True, timeout=scaled(60), check=False)
    assert result.returncode == 0, result.stderr
    return [re.sub(r"\[\d+\]", "", path.replace("spec.initContainers[0]", "container"))
            for path in re.findall(r"(\S+): Minion does not support", result.stderr)]


def test_minion_check_warns_about_exactly_the_fields_marked_no():
    rows = {f"{owner}.{path}" for owner in SAMPLES for path in SAMPLES[owner]}
    assert rows == set(SUPPORT) - NEED_AN_API_SERVER
    assert {row: refused_by_check(row) for row in rows} == {
        row: [row] if SUPPORT[row] == "no" else [] for row in rows}


def test_each_case_that_tells_the_nodes_apart_is_listed_with_its_reason():
    cases = {path.name: path.read_text()
             for path in (REPOSITORY / "test" / "e2e" / "behaviour").glob("test_*.py")}
    assert [name for name, text in cases.items() if "on_kubelet" in text] == ["test_differences.py"]
    assert re.findall(r"^def test_(\w+)", cases["test_differences.py"], re.M) == re.findall(
        r"^\| [^|]+ \| [^|]+ \| `(\w+)` \|$", PAGE.partition("## Fields")[0], re.M)
