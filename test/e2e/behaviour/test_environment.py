"""A container's command and its variables."""

import pytest

from cluster import wait_for
from pods import container

from .case import idle_after
from .testbed import ENTRYPOINT_IMAGE, OTHER_IMAGE


def variables(lines):
    return dict(line.split("=", 1) for line in lines)


def environment(case, spec=None, **fields):
    return variables(case.output(container(command=["env"], **fields), **(spec or {})))


def values(**named):
    return [{"name": name, "valueFrom" if isinstance(value, dict) else "value": value}
            for name, value in named.items()]


def key_of(kind, name, key, **fields):
    return {f"{kind}KeyRef": {"name": name, "key": key, **fields}}


def test_command_and_args_replace_the_images(case):
    given = {"neither": {}, "args": {"args": ["args"]}, "command": {"command": ["echo", "command"]},
             "both": {"command": ["echo", "command"], "args": ["args"]}}
    pod = case.once(*({"name": name, "image": ENTRYPOINT_IMAGE, **fields}
                      for name, fields in given.items()))
    assert {name: pod.output(name) for name in given} == {
        "neither": ["entrypoint cmd"], "args": ["entrypoint args"], "command": ["command"],
        "both": ["command args"]}


def test_the_working_directory(case):
    pod = case.once(container("pwd", image=OTHER_IMAGE),
                    container("pwd", "given", image=OTHER_IMAGE, workingDir="/made/anew"))
    assert pod.output() + pod.output("given") == ["/www", "/made/anew"]


def test_variables_override_the_images_and_stay_text(case):
    text = "a 'b' \"c\" `d` $e ; é"
    seen = environment(case, image=OTHER_IMAGE, env=values(IMAGE="pod", TEXT=text, EMPTY=""))
    assert [seen[name] for name in ("IMAGE", "KEPT", "TEXT", "EMPTY", "HOSTNAME", "HOME")] == [
        "pod", "image", text, "", "test", "/root"]


def test_references_expand_to_earlier_variables(case):
    seen = environment(case, env=values(A="1", B="$(A)$(A) $(C) $$(A) $$$(A) $ $(A", C="3"))
    assert seen["B"] == "11 $(C) $(A) $1 $ $(A"


def test_references_expand_in_the_command(case):
    assert case.output(container(command=["printf", "%s\\n", "$(A)"], env=values(A="a b"),
                                 args=["$$(A)", "$(MISSING)", "$(PATH)"])) == [
        "a b", "$(A)", "$(MISSING)", "$(PATH)"]


def test_keys_of_config_maps_and_secrets(case):
    case.config_map("settings", colour="green")
    case.secret("keys", key="s3cret $(COLOUR)")
    seen = environment(case, env=values(
        COLOUR=key_of("configMap", "settings", "colour"), KEY=key_of("secret", "keys", "key"),
        NO_KEY=key_of("configMap", "settings", "absent", optional=True),
        NO_SECRET=key_of("secret", "absent", "key", optional=True)))
    assert (seen["COLOUR"], seen["KEY"]) == ("green", "s3cret $(COLOUR)")
    assert not {"NO_KEY", "NO_SECRET"} & set(seen)


def test_env_from_in_order_with_prefixes(case):
    case.config_map("settings", **{"A": "map", "B": "map", "C": "map", "1.odd-name": "map"})
    case.secret("keys", B="secret", C="secret")
    seen = environment(case, env=values(C="env", D="$(P_B)"), envFrom=[
        {"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "keys"}},
        {"secretRef": {"name": "keys"}, "prefix": "P_"},
        {"configMapRef": {"name": "absent", "optional": True}}])
    assert [seen[name] for name in ("A", "B", "C", "D", "1.odd-name")] == [
        "map", "secret", "env", "secret", "map"]


def test_a_prefix_may_have_any_printable_character(case):
    case.config_map("settings", **{"from-map": "map"})
    case.secret("keys", **{"from-secret": "secret"})
    prefixes = ["1-", "$_-", "#@!", "a b", "$(A)", "'\"\\"]
    seen = environment(case, envFrom=[
        {"prefix": prefix, kind: {"name": name}} for prefix in prefixes
        for kind, name in (("configMapRef", "settings"), ("secretRef", "keys"))])
    assert {name: value for name, value in seen.items() if "from-" in name} == {
        f"{prefix}from-{value}": value for prefix in prefixes for value in ("map", "secret")}


def test_variables_never_come_from_binary_data(case):
    case.create("ConfigMap", "mixed", data={"MODE": "fast"},
                binaryData={"ICON": "AAEC", "TEXT": "dGV4dA=="})
    needy = case.start(container(env=values(A=key_of("configMap", "mixed", "TEXT"))), name="needy")
    seen = environment(case, envFrom=[{"configMapRef": {"name": "mixed"}}],
                       env=values(NAMED=key_of("configMap", "mixed", "TEXT", optional=True)))
    assert seen["MODE"] == "fast"
    assert not {"ICON", "TEXT", "NAMED"} & set(seen)
    assert needy.waiting("CreateContainerConfigError") == (
        f"couldn't find key TEXT in ConfigMap {case.namespace}/mixed")


def test_a_value_that_no_program_could_take_can_be_overridden(case):
    case.secret("keys", BINARY="a\0b", LONG="x" * 200_000, PLAIN="plain")
    seen = environment(case, envFrom=[{"secretRef": {"name": "keys"}}],
                       env=values(BINARY="", LONG="short"))
    assert [seen[name] for name in ("BINARY", "LONG", "PLAIN")] == ["", "short", "plain"]


@pytest.mark.patient
def test_a_container_waits_for_a_missing_secret(case):
    pod = case.once(container("echo $KEY", envFrom=[{"secretRef": {"name": "late"}}]))
    assert pod.waiting("CreateContainerConfigError") == 'secret "late" not found'
    assert pod.warning("Failed") == 'Error: secret "late" not found'
    assert pod.now()["status"]["phase"] == "Pending"
    case.secret("late", KEY="found")
    assert pod.output() == ["found"]


def test_a_container_waits_for_a_missing_key(case):
    case.config_map("settings")
    pod = case.start(container(env=values(A=key_of("configMap", "settings", "absent"))))
    assert pod.waiting("CreateContainerConfigError") == (
        f"couldn't find key absent in ConfigMap {case.namespace}/settings")


def test_the_downward_api_gives_the_pods_fields(case):
    paths = ["metadata.name", "metadata.namespace", "metadata.uid", "metadata.labels['app']",
             "metadata.annotations['a/b']", "metadata.labels['absent']", "spec.nodeName",
             "spec.serviceAccountName", "status.hostIP", "status.hostIPs", "status.podIP",
             "status.podIPs"]
    names = [f"V{number}" for number in range(len(paths))]
    pod = case.start(container(env=values(**{name: {"fieldRef": {"fieldPath": path}}
                                             for name, path in zip(names, paths)})),
                     metadata={"labels": {"app": "web"}, "annotations": {"a/b": "c d"}})
    address = pod.ready()["status"]["podIP"]
    seen = variables(pod.run("env").splitlines())
    assert [seen[name] for name in names] == [
        "test", case.namespace, pod.uid, "web", "c d", "", case.node_name, "default",
        case.node_address, case.node_address, address, address]


def resource(name, **fields):
    return {"resourceFieldRef": {"resource": name, **fields}}


def test_the_downward_api_rounds_resources_up(case):
    seen = environment(case, env=values(
        A=resource("limits.cpu"), B=resource("requests.cpu", divisor="1m"),
        C=resource("limits.memory"), D=resource("requests.memory", divisor="1Mi"),
        E=resource("requests.ephemeral-storage", divisor="1Ki")),
        resources={"limits": {"cpu": "1250m", "memory": "64Mi"},
                   "requests": {"cpu": "15m", "memory": "20M", "ephemeral-storage": "1M"}})
    assert [seen[name] for name in "ABCDE"] == ["2", "15", str(64 << 20), "20", "977"]


def test_the_downward_api_gives_the_nodes_size_for_a_missing_limit(case):
    seen = environment(case, env=values(CPU=resource("limits.cpu"), ASKED=resource("requests.cpu"),
                                        DISK=resource("limits.ephemeral-storage")))
    allocatable = case.kube.get("nodes", case.node_name)["status"]["allocatable"]
    assert (seen["CPU"], seen["ASKED"]) == (allocatable["cpu"], "0")
    assert int(seen["DISK"]) > 1 << 30


def add_service(case, name, **spec):
    ports = [{"name": "web-ui", "port": 80}, {"name": "dns", "port": 53, "protocol": "UDP"}]
    return case.create("Service", name, spec={"ports": ports, **spec})["spec"]["clusterIP"]


def test_service_variables(case):
    address = add_service(case, "my-db")
    add_service(case, "headless", clusterIP="None")
    # The node learns of Services through a watch. Running this pod first lets that watch catch up.
    unlinked = environment(case, {"name": "unlinked", "enableServiceLinks": False})
    seen = environment(case)
    assert {name: seen[name] for name in seen if name.startswith(("MY_", "HEADLESS"))} == {
        "MY_DB_SERVICE_HOST": address, "MY_DB_SERVICE_PORT": "80",
        "MY_DB_SERVICE_PORT_WEB_UI": "80", "MY_DB_SERVICE_PORT_DNS": "53",
        "MY_DB_PORT": f"tcp://{address}:80", **{
            f"MY_DB_PORT_{port}_{protocol.upper()}{suffix}": value
            for port, protocol in (("80", "tcp"), ("53", "udp")) for suffix, value in (
                ("", f"{protocol}://{address}:{port}"), ("_PROTO", protocol), ("_PORT", port),
                ("_ADDR", address))}}
    assert "MY_DB_PORT" not in unlinked
    assert seen["KUBERNETES_PORT"] == unlinked["KUBERNETES_PORT"] == "tcp://10.96.0.1:443"


def test_a_service_called_kubernetes_hides_the_api_servers(case):
    address = add_service(case, "kubernetes")
    unlinked = environment(case, {"name": "unlinked", "enableServiceLinks": False})
    seen = environment(case)
    assert seen["KUBERNETES_PORT"] == f"tcp://{address}:80"
    assert "KUBERNETES_PORT_443_TCP" in unlinked
    assert not {"KUBERNETES_PORT_443_TCP", "KUBERNETES_SERVICE_PORT_HTTPS"} & set(seen)


def test_variables_are_bound_anew_at_each_start(case):
    case.config_map("settings", COLOUR="green")
    pod = case.start(container(idle_after("echo $COLOUR $LATE_SERVICE_HOST"),
                               envFrom=[{"configMapRef": {"name": "settings"}}]))
    pod.ready()
    assert wait_for("its output", pod.logs) == "green\n"
    address = add_service(case, "late")
    case.kube.patch("configmaps", "settings", {"data": {"COLOUR": "red"}})
    assert pod.run("echo $COLOUR $LATE_SERVICE_HOST") == "green\n"
    case.kube.kubectl("exec", "test", "--", "kill", "1", check=False)
    pod.running(restarts=1)
    assert wait_for("its output", pod.logs) == f"red {address}\n"
