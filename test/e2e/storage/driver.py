"""A small CSI driver and its registrar, for the tests. It runs in a node's own mount namespace.

    driver.py STORE NODE [--name NAME] [--kubelet-dir DIR] [--limit N] [--without CAPABILITY]

STORE is a directory that all nodes reach, and stands for the storage system:

    volumes/HANDLE          a volume's files; HANDLE.img is a disk, if it has one instead
    attached/HANDLE@NODE    exists while the volume is attached
    staged/HANDLE@NODE      exists while it is staged
    faults/HANDLE.METHOD    what to do wrong, for as long as the file exists; see Driver.answer
    calls                   a line of JSON for each call, as it begins
    violations              a line for each thing that a node must never ask
"""

import argparse
import collections
import errno
import json
import os
import shutil
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

CAPABILITIES = {"stage": 1, "usage": 2, "expand": 3, "single-node": 5}
TOPOLOGY_KEY = "topology.minion.test/node"

# A schema lists a message's fields from number 1 on. Each is a name, or a name and a kind.
MOUNT = ["fs_type", ("mount_flags", list), "group"]
CAPABILITY = ("capability", [("block", []), ("mount", MOUNT), ("access", [("mode", int)])])
REQUESTS = {
    "NodeStageVolume": ["id", ("publish_context", dict), "staging", CAPABILITY, ("secrets", dict),
                        ("context", dict)],
    "NodeUnstageVolume": ["id", "staging"],
    "NodePublishVolume": ["id", ("publish_context", dict), "staging", "target", CAPABILITY,
                          ("read_only", int), ("secrets", dict), ("context", dict)],
    "NodeUnpublishVolume": ["id", "target"],
    "NodeGetVolumeStats": ["id", "target", "staging"],
    "NodeExpandVolume": ["id", "target", ("range", [("size", int)]), "staging", CAPABILITY,
                         ("secrets", dict)],
    "NotifyRegistrationStatus": [("registered", int), "error"]}


def read_number(data):
    number = shift = 0
    while True:
        byte = data.pop(0)
        number |= (byte & 127) << shift
        shift += 7
        if byte < 128:
            return number


def decode(message, schema):
    fields, data = {}, bytearray(message)
    while data:
        entry = schema[(read_number(data) >> 3) - 1]
        name, kind = (entry, str) if isinstance(entry, str) else entry
        value = read_number(data)
        if kind is not int:
            value, data = bytes(data[:value]), data[value:]
        if kind is dict:
            pair = decode(value, ["key", "value"])
            fields.setdefault(name, {})[pair["key"]] = pair.get("value", "")
        elif kind is list:
            fields.setdefault(name, []).append(value.decode())
        else:
            fields[name] = (value if kind is int else value.decode() if kind is str
                            else decode(value, kind))
    return fields


def encode_number(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + encode_number(
        number >> 7)


def encode(*values):
    """A message whose fields, from number 1 on, are numbers, texts, messages or lists of them."""
    message = b""
    for number, value in enumerate(values, 1):
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, int):
                message += encode_number(number << 3) + encode_number(each)
            else:
                data = each.encode() if isinstance(each, str) else each
                message += encode_number(number << 3 | 2) + encode_number(len(data)) + data
    return message


def run(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def is_mounted(path):
    return f" {path} " in Path("/proc/self/mountinfo").read_text()


def is_stale(path):
    try:
        path.stat()
    except OSError as error:
        return error.errno == errno.ENOTCONN
    return False


class Refusal(Exception):
    """Its arguments are a gRPC code's name and a message."""


class Driver(grpc.GenericRpcHandler):
    def __init__(self, options):
        self.options = options
        self.store = options.store
        self.busy = collections.defaultdict(threading.Lock)

    def service(self, handler_call_details):
        method = handler_call_details.method.rpartition("/")[2]
        return grpc.unary_unary_rpc_method_handler(
            lambda message, context: self.serve(method, message, context))

    def serve(self, method, message, context):
        request = decode(message, REQUESTS.get(method, []))
        self.append("calls", json.dumps({"node": self.options.node, "method": method, **request}))
        try:
            return self.answer(method, request, context) or b""
        except subprocess.CalledProcessError as error:
            context.abort(grpc.StatusCode.INTERNAL, error.stderr)
        except Refusal as refusal:
            context.abort(grpc.StatusCode[refusal.args[0]], refusal.args[1])

    def answer(self, method, request, context):
        """The faults are "hang-before" and "hang-after" the work, "lie" that it is done,
        "garbage", "echo" the request in an error, and "CODE message"."""
        path = self.store / "faults" / f"{request.get('id')}.{method}"

        def fault():
            try:
                return path.read_text()
            except FileNotFoundError:
                return ""

        def hang(moment):
            if fault() == f"hang-{moment}":
                path.with_name(f"{path.name}.reached").touch()
            while fault() == f"hang-{moment}":
                if not context.is_active():
                    raise Refusal("CANCELLED", "the caller has gone")
                time.sleep(0.02)

        hang("before")
        if fault() in ("lie", "garbage"):
            return b"\xff\xff" if fault() == "garbage" else b""
        if fault() == "echo":
            raise Refusal("PERMISSION_DENIED", f"cannot log in with {request}")
        if fault().partition(" ")[0].isupper():
            raise Refusal(*fault().split(" ", 1))
        with self.busy[request.get("id")]:
            answer = getattr(self, method)(**request)
        hang("after")
        return answer

    def append(self, name, line):
        with (self.store / name).open("a") as file:
            file.write(line + "\n")

    def forbid(self, happened, what):
        if happened:
            self.append("violations", f"{self.options.node}: {what}")
            raise Refusal("FAILED_PRECONDITION", what)

    def on_host(self, path):
        return self.options.kubelet_dir / Path(path).relative_to("/var/lib/kubelet")

    def mark(self, kind, handle):
        return self.store / kind / f"{handle}@{self.options.node}"

    def GetInfo(self):
        name = self.options.name
        return encode("CSIPlugin", name, f"/var/lib/kubelet/plugins/{name}/csi.sock", ["1.0.0"])

    def NotifyRegistrationStatus(self, registered=0, error=""):
        pass

    def NodeGetInfo(self):
        node = self.options.node
        return encode(f"id-of-{node}", self.options.limit, encode([encode(TOPOLOGY_KEY, node)]))

    def NodeGetCapabilities(self):
        return encode([encode(encode(number)) for name, number in CAPABILITIES.items()
                       if name not in self.options.without])

    def NodeStageVolume(self, id, staging, capability, publish_context=None, **_):
        self.forbid(not self.mark("attached", id).exists(), f"{id} is staged before it is attached")
        self.forbid(publish_context != {"lun": id}, f"{id} is staged with {publish_context}")
        point, disk = self.on_host(staging), self.store / "volumes" / f"{id}.img"
        self.mark("staged", id).touch()
        if "block" in capability:
            if not run("losetup", "--associated", disk):
                run("losetup", "--find", disk)
        elif not is_mounted(point):
            source = ["-o", "loop", disk] if disk.exists() else ["--bind", disk.with_suffix("")]
            run("mount", "--make-private", *source, point)

    def NodeUnstageVolume(self, id, staging):
        published = list(self.store.glob(f"published/{id}@{self.options.node}@*"))
        self.forbid(published, f"{id} is unstaged while it is published")
        disk = self.store / "volumes" / f"{id}.img"
        if is_mounted(self.on_host(staging)):
            run("umount", self.on_host(staging))
        elif disk.exists() and (device := self.device_of(id)):
            run("losetup", "--detach", device)
        self.mark("staged", id).unlink(missing_ok=True)

    def device_of(self, handle):
        disk = self.store / "volumes" / f"{handle}.img"
        return run("losetup", "--associated", disk).partition(":")[0]

    def publication(self, handle, target):
        return Path(f"{self.mark('published', handle)}@{target.replace('/', '_')[-150:]}")

    def NodePublishVolume(self, id, target, capability, staging="", read_only=0, **_):
        self.forbid(staging and not self.mark("staged", id).exists(), f"{id} is not staged")
        point, source = self.on_host(target), self.store / "volumes" / id
        if "block" in capability:
            source = self.device_of(id)
            point.touch()
        else:
            source = self.on_host(staging) if staging else source
            source.mkdir(exist_ok=True)
            if not is_mounted(point):
                point.mkdir(exist_ok=True)
        self.publication(id, target).touch()
        if is_stale(point):
            run("umount", "--no-canonicalize", point)
        if not is_mounted(point):
            flags = capability.get("mount", {}).get("mount_flags", [])
            run("mount", "-o", ",".join(["bind", *["ro"] * read_only, *flags]), source, point)

    def NodeUnpublishVolume(self, id, target):
        is_inline = id.startswith("csi-")
        if is_inline and not (self.store / "volumes" / id).exists():
            raise Refusal("NOT_FOUND", f"there is no volume {id}")
        if is_mounted(self.on_host(target)):
            run("umount", self.on_host(target))
        self.publication(id, target).unlink(missing_ok=True)
        if is_inline:
            shutil.rmtree(self.store / "volumes" / id)

    def NodeGetVolumeStats(self, id, target, staging=""):
        sizes = [each.stat().st_size for each in self.on_host(target).glob("*")]
        return encode([encode(2**30 - sum(sizes), 2**30, sum(sizes), 1),
                       encode(1000 - len(sizes), 1000, len(sizes), 2)])

    def NodeExpandVolume(self, id, range, **_):
        return encode(range["size"])


def listen(driver, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    # The path may be too long for a socket's address.
    folder = os.open(path.parent, os.O_PATH)
    server = grpc.server(ThreadPoolExecutor(64), handlers=[driver])
    server.add_insecure_port(f"unix:/proc/self/fd/{folder}/{path.name}")
    server.start()
    return server


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("store", type=Path)
    parser.add_argument("node")
    parser.add_argument("--name", default="disks.minion.test")
    parser.add_argument("--kubelet-dir", type=Path, default="/var/lib/kubelet")
    parser.add_argument("--limit", type=int, default=0)
    parser.add_argument("--without", action="append", default=[], choices=CAPABILITIES)
    options = parser.parse_args()
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    driver = Driver(options)
    registration = options.kubelet_dir / "plugins_registry" / f"{options.name}-reg.sock"
    servers = [listen(driver, options.kubelet_dir / "plugins" / options.name / "csi.sock"),
               listen(driver, registration)]
    signal.sigwait([signal.SIGTERM])
    driver.append("calls", json.dumps({"node": options.node, "method": "stop"}))
    registration.unlink(missing_ok=True)
    for server in servers:
        server.stop(0)
    os._exit(0)


if __name__ == "__main__":
    main()
