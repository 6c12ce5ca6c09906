"""Real programs that need a flat network, on agents in two subnets, with default flags."""

import base64
import json
import re
from pathlib import Path

import pytest

from cluster import HttpError, is_ready, wait_for
from cluster.commands import require_program, run
from cluster.debian_images import PYTHON
from cluster.image import layered_image
from cluster.tools import find_prometheus, find_traefik
from pod_sockets import Place, create_on, create_service
from pods import container, pod
from scheduling import HOSTNAME, controller

pytestmark = pytest.mark.full

NEAR, FAR = "agent-1", "agent-3"
API_SERVICES = "/apis/apiregistration.k8s.io/v1/apiservices"
WEB = ("echo $HOSTNAME >/www/index.html; echo greetings_total 1 >/www/metrics.txt; "
       "trap 'exit 0' TERM; httpd -f -p 8080 -h /www & wait")
WEBHOOK = """
import base64, http.server, json, ssl

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"kind": "APIResourceList", "resources": [],
                                     "groupVersion": "greetings.example.test/v1"}).encode())

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        patch = [{"op": "add", "path": "/data/seen", "value": "yes"}]
        review["response"] = {
            "uid": request["uid"], "allowed": request["name"] != "forbidden",
            "status": {"message": "the webhook says no"}, "patchType": "JSONPatch",
            "patch": base64.b64encode(json.dumps(patch).encode()).decode()}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())

context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("/tls/tls.crt", "/tls/tls.key")
server = http.server.HTTPServer(("", 8443), Handler)
server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
"""


@pytest.fixture(scope="module")
def cluster(two_subnets):
    return two_subnets


@pytest.fixture
def kube(subnets_kube):
    return subnets_kube


def load_image_of(cluster, *programs):
    """Busybox with those programs of this machine, and the libraries that they load."""
    name = f"minion.test/{programs[0].name}:1"
    files = {f"bin/{program.name}": program.read_bytes() for program in programs}
    # ldd does not name the loader of a program that needs no library, but does name the shell's.
    for program in (*programs, "/bin/sh"):
        for library in re.findall(r"(/\S+) \(0x", run("/usr/bin/ldd", program, check=False).stdout):
            path = library if "ld-linux" in library else f"/usr/lib/{Path(library).name}"
            files[path.lstrip("/")] = Path(library).read_bytes()
    archive = layered_image([name], files)
    for node in cluster.nodes:
        node.docker.load_image(archive)
    return name


def let_pods_read_the_cluster(kube):
    rule = {"apiGroups": ["", "discovery.k8s.io", "networking.k8s.io"], "verbs": ["list", "watch"],
            "resources": ["pods", "services", "secrets", "nodes", "endpointslices", "ingresses",
                          "ingressclasses"]}
    common = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": kube.namespace}}
    kube.create({**common, "kind": "ClusterRole", "rules": [rule]})
    kube.create({**common, "kind": "ClusterRoleBinding",
                 "roleRef": {"kind": "ClusterRole", "name": kube.namespace},
                 "subjects": [{"kind": "ServiceAccount", "name": "default",
                               "namespace": kube.namespace}]})


def start_web_servers(cluster, kube):
    for node in (NEAR, FAR):
        create_on(kube, f"web-{node}", node, {"app": "web"}, script=WEB,
                  ports=[{"containerPort": 8080}])
    return [Place(cluster, kube, f"web-{node}") for node in (NEAR, FAR)]


def test_etcd_forms_a_cluster_behind_a_headless_service(cluster, kube):
    image = load_image_of(cluster, require_program("etcd", "etcd-server"),
                          require_program("etcdctl", "etcd-client"))
    members = [f"etcd-{index}" for index in range(3)]
    create_service(kube, "etcd", {"app": "etcd"}, 2379, 2380, clusterIP="None",
                   publishNotReadyAddresses=True)
    domain = f"etcd.{kube.namespace}.svc.cluster.local"
    peers = ",".join(f"{name}=http://{name}.{domain}:2380" for name in members)
    member = container(
        f"exec etcd --name=$HOSTNAME --data-dir=/tmp/data --initial-cluster={peers} "
        "--listen-peer-urls=http://0.0.0.0:2380 --listen-client-urls=http://0.0.0.0:2379 "
        f"--initial-advertise-peer-urls=http://$HOSTNAME.{domain}:2380 "
        f"--advertise-client-urls=http://$HOSTNAME.{domain}:2379", image=image,
        readinessProbe={"httpGet": {"path": "/health", "port": 2379}, "periodSeconds": 1})
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
        {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": "etcd"}}}]}}
    with controller(kube, "StatefulSet", "etcd", {"containers": [member], "affinity": apart},
                    replicas=3, serviceName="etcd", podManagementPolicy="Parallel") as pods:
        found = wait_for("three healthy members", pods,
                         until=lambda seen: sum(map(is_ready, seen)) == 3)
        assert len({each["spec"]["nodeName"] for each in found}) == 3
        kube.kubectl("exec", "etcd-0", "--", "etcdctl", "put", "colour", "red")
        for name in members:
            assert kube.kubectl("exec", "etcd-1", "--", "etcdctl",
                                f"--endpoints={name}.{domain}:2379",
                                "get", "colour", "--print-value-only").stdout == "red\n"


def test_traefik_spreads_requests_over_pods_on_both_subnets(cluster, kube):
    image = load_image_of(cluster, find_traefik())
    let_pods_read_the_cluster(kube)
    servers = start_web_servers(cluster, kube)
    create_service(kube, "web", {"app": "web"}, 8080)
    kube.create({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress",
                 "metadata": {"name": "web"},
                 "spec": {"defaultBackend": {"service": {"name": "web",
                                                         "port": {"number": 8080}}}}})
    create_on(kube, "traefik", NEAR, image=image, ports=[{"containerPort": 8000, "hostPort": 80}],
              script="exec traefik --entrypoints.web.address=:8000 --global.checknewversion=false "
                     f"--providers.kubernetesingress.namespaces={kube.namespace}")
    url = f"http://{Place(cluster, kube, 'traefik').node.address}/"
    names = {each.name for each in servers}

    def answers(count):
        return {cluster.router.http(url, timeout=5).text.strip() for _ in range(count)}

    wait_for("both servers to be known", lambda: answers(4), until=lambda seen: seen == names)
    assert answers(40) == names


def test_prometheus_finds_and_scrapes_pods_on_both_subnets(cluster, kube):
    image = load_image_of(cluster, find_prometheus())
    let_pods_read_the_cluster(kube)
    servers = start_web_servers(cluster, kube)
    config = {"scrape_configs": [{
        "job_name": "web", "scrape_interval": "1s", "metrics_path": "/metrics.txt",
        "kubernetes_sd_configs": [{"role": "pod", "namespaces": {"names": [kube.namespace]},
                                   "selectors": [{"role": "pod", "label": "app=web"}]}]}]}
    create_on(kube, "prometheus", FAR, image=image,
              env=[{"name": "CONFIG", "value": json.dumps(config)}],
              script='echo "$CONFIG" >/tmp/config; '
                     "exec prometheus --config.file=/tmp/config --storage.tsdb.path=/tmp/data")
    path = f"{kube.path('pods', 'prometheus')}:9090/proxy/api/v1/query"
    wait_for("a sample from each server", lambda: {
        each["metric"]["instance"] for each in kube.request(
            "GET", path, query={"query": "greetings_total"}).json()["data"]["result"]},
        until=lambda scraped: scraped == {f"{each.address}:8080" for each in servers})


def test_the_api_server_calls_a_webhook_and_an_aggregated_api_on_the_other_subnet(cluster, kube):
    def encoded(path):
        return base64.b64encode(path.read_bytes()).decode()

    def create_config_map(name):
        return kube.create({"apiVersion": "v1", "kind": "ConfigMap", "data": {"colour": "red"},
                            "metadata": {"name": name, "labels": {"reviewed": kube.namespace}}})

    PYTHON.import_into(cluster.node(FAR).docker)
    authority = cluster.credentials.authority
    identity = authority.issue("webhook", serves=[f"DNS:webhook.{kube.namespace}.svc"])
    kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "tls"},
                 "data": {"tls.crt": encoded(identity.certificate),
                          "tls.key": encoded(identity.key)}})
    kube.create(pod("webhook", container(
        image=PYTHON.name, command=["python3", "-c", WEBHOOK],
        volumeMounts=[{"name": "tls", "mountPath": "/tls"}]),
        metadata={"labels": {"app": "webhook"}},
        volumes=[{"name": "tls", "secret": {"secretName": "tls"}}], nodeSelector={HOSTNAME: FAR}))
    create_service(kube, "webhook", {"app": "webhook"}, {"port": 443, "targetPort": 8443})
    kube.create({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": kube.namespace}, "webhooks": [{
            "name": "review.example.test", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "objectSelector": {"matchLabels": {"reviewed": kube.namespace}},
            "clientConfig": {"caBundle": encoded(authority.certificate),
                             "service": {"namespace": kube.namespace, "name": "webhook"}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"],
                       "resources": ["configmaps"]}]}]})
    numbers = iter(range(10000))
    wait_for("the webhook's change",
             lambda: create_config_map(f"try-{next(numbers)}")["data"]["seen"])
    with pytest.raises(HttpError, match="the webhook says no"):
        create_config_map("forbidden")
    kube.delete("mutatingwebhookconfigurations", kube.namespace)

    kube.request("POST", API_SERVICES, {"metadata": {"name": "v1.greetings.example.test"}, "spec": {
        "group": "greetings.example.test", "version": "v1", "groupPriorityMinimum": 100,
        "versionPriority": 100, "caBundle": encoded(authority.certificate),
        "service": {"namespace": kube.namespace, "name": "webhook"}}})
    try:
        wait_for("the aggregated API's answer",
                 lambda: kube.request("GET", "/apis/greetings.example.test/v1").json(),
                 until=lambda answer: answer["groupVersion"] == "greetings.example.test/v1")
    finally:
        kube.request("DELETE", f"{API_SERVICES}/v1.greetings.example.test")
