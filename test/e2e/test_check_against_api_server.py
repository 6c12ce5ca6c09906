"""`minion check` knows the Pod that a real API server knows, and gives the same verdicts."""

import json
import subprocess

from cluster import binary, scaled

# Each line is YAML that is added to a container, to a spec or to metadata. Its first key may
# replace one that is there.
VALID = {
    "container": """
        {args: [], command: null, workingDir: "", imagePullPolicy: ""}
        {tty: yes, stdin: Off}
        {env: [{name: "a.b-c d", value: ""}, {name: A}, {name: A, value: "yes"}]}
        {env: [{name: A, valueFrom: {fieldRef: {fieldPath: "metadata.labels['a/b']"}}}]}
        {env: [{name: A, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1m}}}]}
        {env: [{name: A, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: "0"}}}]}
        {ports: [{containerPort: 0x50, hostPort: 0}, {containerPort: 8e1, name: a-1}]}
        {ports: [{containerPort: 1, hostPort: 1}, {containerPort: 1, hostPort: 1, protocol: UDP}]}
        {resources: {limits: {cpu: .5, memory: 129e6}, requests: {cpu: 500m, memory: 1.5Mi}}}
        {resources: {limits: {example.com/gpu: 1}}}
        {resources: {limits: {example.com/gpu: 1}, requests: {example.com/gpu: 1000m}}}
        {livenessProbe: {httpGet: {port: http, httpHeaders: [{name: X-A, value: ""}]}}}
        {readinessProbe: {tcpSocket: {port: 80}, successThreshold: 2}}
        {lifecycle: {preStop: {sleep: {seconds: 0}}}}
        {securityContext: {runAsUser: 0, capabilities: {drop: [ALL]}}}
        {volumeMounts: [{name: data, mountPath: /a, subPath: a..b}, {name: data, mountPath: /b}]}
    """,
    "spec": """
        {hostNetwork: on, dnsPolicy: ClusterFirstWithHostNet}
        {dnsPolicy: None, dnsConfig: {nameservers: ["::1"], searches: [a.b.], options: [{name: a}]}}
        {tolerations: [{operator: Exists}, {key: a, effect: NoExecute, tolerationSeconds: 5}]}
        {initContainers: [{name: i, image: i, restartPolicy: Always, startupProbe: *probe}]}
        {volumes: [{name: a}, {name: b, hostPath: {path: /a, type: ""}}]}
        {volumes: [{name: a, downwardAPI: {defaultMode: 0400}}]}
        {hostAliases: [{ip: 10.0.0.1, hostnames: [a.b]}], terminationGracePeriodSeconds: 0}
        {securityContext: {sysctls: [{name: net.core.somaxconn, value: "1"}]}}
    """,
    "metadata": """
        {labels: {a.b/c_d: "", e: F.1}, annotations: {A.b/c: "any text"}}
        {creationTimestamp: null, labels: null}
    """,
}
INVALID = {
    "container": """
        {name: Main}
        {name: a.b}
        {image: ""}
        {image: " a"}
        {comand: [a]}
        {command: a}
        {args: [1]}
        {tty: "true"}
        {imagePullPolicy: always}
        {env: [{name: A, value: yes}]}
        {env: [{name: A, value: 1}]}
        {env: [{name: "A=B"}]}
        {env: [{name: A, value: a, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}
        {env: [{name: A, valueFrom: {}}]}
        {env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.labels}}}]}
        {env: [{name: A, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 2}}}]}
        {ports: [{containerPort: 0}]}
        {ports: [{containerPort: 65536}]}
        {ports: [{containerPort: "80"}]}
        {ports: [{containerPort: 80.5}]}
        {ports: [{containerPort: 80, protocol: tcp}]}
        {ports: [{containerPort: 80, name: "80"}]}
        {ports: [{containerPort: 1, name: a}, {containerPort: 2, name: a}]}
        {ports: [{containerPort: 1, hostPort: 1}, {containerPort: 2, hostPort: 1}]}
        {resources: {limits: {memory: 16g}}}
        {resources: {limits: {cpu: -1}}}
        {resources: {limits: {mem: 1}}}
        {resources: {limits: {cpu: 1}, requests: {cpu: 1001m}}}
        {resources: {limits: {example.com/gpu: 0.5}}}
        {resources: {requests: {example.com/gpu: 1}}}
        {resources: {limits: {example.com/gpu: 2}, requests: {example.com/gpu: 1}}}
        {livenessProbe: {}}
        {livenessProbe: {tcpSocket: {port: "80"}}}
        {livenessProbe: {tcpSocket: {port: 80}, exec: {command: [a]}}}
        {livenessProbe: {tcpSocket: {port: 80}, successThreshold: 2}}
        {readinessProbe: {tcpSocket: {port: 80}, terminationGracePeriodSeconds: 1}}
        {lifecycle: {preStop: {exec: {command: []}}}}
        {lifecycle: {preStop: {sleep: {seconds: 31}}}}
        {securityContext: {runAsUser: -1}}
        {securityContext: {privileged: true, allowPrivilegeEscalation: false}}
        {securityContext: {seccompProfile: {type: Localhost}}}
        {volumeMounts: [{name: none, mountPath: /a}]}
        {volumeMounts: [{name: data, mountPath: /a, subPath: ../b}]}
        {volumeMounts: [{name: data, mountPath: /a}, {name: data, mountPath: /a}]}
        {volumeMounts: [{name: data, mountPath: /a, mountPropagation: Bidirectional}]}
        {volumeMounts: [{name: data, mountPath: /a, recursiveReadOnly: Enabled}]}
    """,
    "spec": """
        {containers: []}
        {initContainers: [{name: main, image: i}]}
        {initContainers: [{name: i, image: i, startupProbe: *probe}]}
        {ephemeralContainers: [{name: e, image: i}]}
        {containers: [{name: a,image: i, ports: [{containerPort: 1, hostPort: 2}]}], hostNetwork: y}
        {hostPID: true, shareProcessNamespace: true}
        {restartPolicy: Sometimes}
        {activeDeadlineSeconds: 0}
        {hostname: a.b}
        {dnsPolicy: None}
        {dnsConfig: {nameservers: [dns]}}
        {dnsConfig: {searches: [a..b]}}
        {hostAliases: [{ip: 10.0.0.256}]}
        {tolerations: [{key: a, operator: Exists, value: b}]}
        {tolerations: [{value: b}]}
        {volumes: [{name: a}, {name: a}]}
        {volumes: [{name: a, emptyDir: {}, hostPath: {path: /a}}]}
        {volumes: [{name: a, hostPath: {path: /a/../b}}]}
        {volumes: [{name: a, downwardAPI: {defaultMode: 644}}]}
        {volumes: [{name: a, downwardAPI: {items: [{path: a}]}}]}
        {securityContext: {sysctls: [{name: "net core", value: "1"}]}}
        {securityContext: {sysctls: [{name: a.b, value: "1"}, {name: a.b, value: "2"}]}}
        {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{}]}}}
    """,
    "metadata": """
        {name: Web}
        {name: web-}
        {name: 1}
        {labels: {a: true}}
        {labels: {a: b c}}
        {labels: {a/b/c: d}}
        {annotations: {"a b": c}}
    """,
}


def manifest(part, added):
    def fields(owner, **defaults):
        given = added[1:-1].replace("*probe", "{exec: {command: [a]}}") if owner == part else ""
        kept = [f"{key}: {value}" for key, value in defaults.items()
                if not given.startswith(f"{key}:")]
        return "{" + ", ".join(filter(None, [*kept, given])) + "}"

    container = fields("container", name="main", image="i")
    return (f"apiVersion: v1\nkind: Pod\nmetadata: {fields('metadata', name='web')}\n"
            f"spec: {fields('spec', containers=f'[{container}]', volumes='[{name: data}]')}\n")


def errors_of(path):
    result = subprocess.run([binary("minion"), "check", path], text=True, capture_output=True,
                            timeout=scaled(60), check=False)
    errors = [line for line in result.stderr.splitlines() if line.startswith("error: ")]
    assert result.returncode == (1 if errors else 0), result.stderr
    return errors


def test_the_verdicts_agree(kube, tmp_path):
    disagreements = []
    for valid, cases in ((True, VALID), (False, INVALID)):
        for part, lines in cases.items():
            for line in lines.strip().splitlines():
                text = manifest(part, line.strip())
                (tmp_path / "pod.yaml").write_text(text)
                errors = errors_of(tmp_path / "pod.yaml")
                reply = kube.request("POST", kube.path("pods"), text.encode(), check=False,
                                     query={"dryRun": "All", "fieldValidation": "Strict"},
                                     headers={"Content-Type": "application/yaml"})
                assert not any("invalid YAML" in error or "repeated" in error for error in errors)
                if (not errors, reply.status == 201) != (valid, valid):
                    disagreements.append((line.strip(), errors, reply.json().get("message")))
    assert not disagreements, "\n".join(map(str, disagreements))


def samples(schemas, schema, seen):
    """For each field of each type within a schema, a value that has that field alone."""
    reference = schema.get("allOf", [schema])[0].get("$ref", "").rpartition("/")[2]
    schema = schemas[reference] if reference else schema
    if "properties" in schema:
        fields = {} if reference in seen else schema["properties"]
        seen.add(reference)
        return [{}] + [{name: value} for name, field in fields.items()
                       for value in samples(schemas, field, seen)]
    if "items" in schema:
        return [[value] for value in samples(schemas, schema["items"], seen)]
    if "additionalProperties" in schema:
        return [{"key": value} for value in samples(schemas, schema["additionalProperties"], seen)]
    return [{"string": "a", "boolean": True}.get(schema.get("type"), 1)]


def test_every_field_of_the_servers_pod_is_known_with_its_type(kube, tmp_path):
    schemas = kube.request("GET", "/openapi/v3/api/v1").json()["components"]["schemas"]
    pods = samples(schemas, {"$ref": "io.k8s.api.core.v1.Pod"}, set())
    assert len(pods) > 500
    for number, pod in enumerate(pods):
        (tmp_path / str(number)).write_text(json.dumps({**pod, "apiVersion": "v1", "kind": "Pod"}))
    errors = errors_of(tmp_path)
    assert len(errors) >= len(pods), "each sample lacks a required field"
    assert [error for error in errors if "unknown field" in error or ", not " in error] == []
