"""A Mesos master whose agents do not exist: every task starts at once, and runs for ever.

It shares the machine with the scheduler that it times, so it does as little as the protocol allows.
"""

import base64
import contextlib
import itertools
import json
import socket
import threading
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field

from cluster import Host, Json

PORT = 5050
CPUS, MEBIBYTES = 32, 131_072
_PORTS = range(31000, 32001)


def _encode(value: Json) -> bytes:
    return json.dumps(value).encode()


@dataclass
class _Agent:
    name: str
    ip: str
    scalars: dict[str, float] = field(
        default_factory=lambda: {"cpus": CPUS, "mem": MEBIBYTES, "disk": 500_000})
    ports: set[int] = field(default_factory=set)  # Those in use.
    executor: Json = None
    offered: bool = False

    def take(self, resources: Json) -> None:
        for resource in resources:
            if "scalar" in resource:
                self.scalars[resource["name"]] -= resource["scalar"]["value"]
            for span in resource.get("ranges", {}).get("range", []):
                self.ports.update(range(span["begin"], span["end"] + 1))

    def start(self, executor: Json) -> None:
        if not self.executor:
            self.executor = executor
            self.take(executor["resources"])

    def free(self) -> Json:
        spans = [{"begin": max(self.ports, default=_PORTS[0] - 1) + 1, "end": _PORTS[-1]}]
        return [*({"name": name, "type": "SCALAR", "scalar": {"value": round(value, 3)}}
                  for name, value in self.scalars.items()),
                {"name": "ports", "type": "RANGES", "ranges": {"range": spans}}]


class HollowMaster:
    """Offers every agent at each REVIVE. It serves one scheduler at a time, on the host's port."""

    def __init__(self, host: Host, agents: int) -> None:
        self.address = f"{host.address}:{PORT}"
        self._agents = {f"hollow-{n}": _Agent(f"hollow-{n}", f"10.80.{n // 250}.{n % 250 + 1}")
                        for n in range(agents)}
        self._listed = {name: _encode({
            "agent_info": {"id": {"value": name}, "hostname": name, "port": 5051},
            "pid": f"slave(1)@{agent.ip}:5051", "active": True, "total_resources": agent.free(),
            "capabilities": [{"type": "TASK_RESOURCE_LIMITS"}]})
            for name, agent in self._agents.items()}
        self._starting: dict[str, Json] = {}
        self._offer_numbers = itertools.count()
        self._lock = threading.Lock()
        self._server = host.open_socket()
        self._server.bind((host.address, PORT))
        self._server.listen(16)
        threading.Thread(target=self._accept, daemon=True).start()

    def ip_of(self, node: str) -> str:
        return self._agents[node].ip

    def drain(self, node: str) -> None:
        with self._lock:
            self._listed[node] = _encode({**json.loads(self._listed[node]), "deactivated": True,
                                          "active": False, "drain_info": {"state": "DRAINED"}})

    def run_executor_everywhere(self) -> None:
        """Gives each agent the executor that has been launched on one."""
        with self._lock:
            executor = next(agent.executor for agent in self._agents.values() if agent.executor)
            for agent in self._agents.values():
                agent.start(executor)

    def _accept(self) -> None:
        while True:
            client, _ = self._server.accept()
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, client.makefile("rb") as requests, contextlib.suppress(OSError):
            while requests.readline():
                length = 0
                while line := requests.readline().strip().lower():
                    if line.startswith(b"content-length:"):
                        length = int(line.partition(b":")[2])
                call = json.loads(requests.read(length))
                if call["type"].startswith("GET_"):
                    self._answer(client, call["type"])
                    continue
                with self._lock:
                    if call["type"] == "SUBSCRIBE":
                        self._subscribe(client)
                    else:
                        client.sendall(b"HTTP/1.1 202 Accepted\r\nContent-Length: 0\r\n\r\n")
                        self._obey(call["type"], call.get(call["type"].lower()))

    def _subscribe(self, client: socket.socket) -> None:
        self._stream = client
        client.sendall(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n"
                       b"Mesos-Stream-Id: 1\r\n\r\n")
        self._send("SUBSCRIBED", {"framework_id": {"value": "framework"}})
        for agent in self._agents.values():
            agent.offered = False
        self._beat(client)

    def _beat(self, stream: socket.socket) -> None:
        def again() -> None:
            with self._lock, contextlib.suppress(OSError):
                if stream is self._stream:
                    self._beat(stream)

        self._send("HEARTBEAT", {})
        timer = threading.Timer(15, again)
        timer.daemon = True
        timer.start()

    def _answer(self, client: socket.socket, kind: str) -> None:
        with self._lock:
            pieces = [b'{"type": "%s", "%s": {' % (kind.encode(), kind.lower().encode()),
                      *self._look_up(kind), b"}}"]
        with client.makefile("wb", 1 << 16) as reply:
            reply.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % sum(map(len, pieces)))
            reply.writelines(pieces)

    def _look_up(self, kind: str) -> Iterator[bytes]:
        """In pieces, so that thousands of agents' executors share the bytes of one."""
        if kind == "GET_AGENTS":
            yield b'"agents": [%s]' % b",".join(self._listed.values())
        elif kind == "GET_EXECUTORS":
            encoded: dict[int, bytes] = {}
            yield b'"executors": ['
            for agent in (each for each in self._agents.values() if each.executor):
                yield b'%s{"agent_id": {"value": "%s"}, "executor_info": ' % (
                    b"," if encoded else b"", agent.name.encode())
                if id(agent.executor) not in encoded:
                    encoded[id(agent.executor)] = _encode(agent.executor) + b"}"
                yield encoded[id(agent.executor)]
            yield b"]"

    def _obey(self, kind: str, call: Json) -> None:
        if kind in ("ACCEPT", "DECLINE"):
            for offer in call["offer_ids"]:
                self._agents[offer["value"].partition("/")[0]].offered = False
            for operation in call.get("operations", []):
                for task in operation["launch"]["task_infos"]:
                    self._launch(task)
        elif kind == "ACKNOWLEDGE":
            if status := self._starting.pop(call["task_id"]["value"], None):
                self._update(status, "TASK_RUNNING")
        elif kind == "REVIVE":
            self._send("OFFERS", {"offers": [self._offer(agent) for agent in self._agents.values()
                                             if not agent.offered]})

    def _offer(self, agent: _Agent) -> Json:
        agent.offered = True
        role = {"allocation_info": {"role": "*"}}
        return {"id": {"value": f"{agent.name}/{next(self._offer_numbers)}"}, **role,
                "agent_id": {"value": agent.name},
                "resources": [{**resource, **role} for resource in agent.free()],
                "executor_ids": [agent.executor["executor_id"]] if agent.executor else []}

    def _launch(self, task: Json) -> None:
        agent = self._agents[task["agent_id"]["value"]]
        agent.start(task["executor"])
        agent.take(task["resources"])
        status = {"task_id": task["task_id"], "agent_id": task["agent_id"], "data": task["data"],
                  "executor_id": agent.executor["executor_id"], "source": "SOURCE_EXECUTOR"}
        self._starting[task["task_id"]["value"]] = status
        self._update(status, "TASK_STARTING")

    def _update(self, status: Json, state: str) -> None:
        self._send("UPDATE", {"status": {**status, "state": state,
                                         "uuid": base64.b64encode(uuid.uuid4().bytes).decode()}})

    def _send(self, kind: str, body: Json) -> None:
        event = json.dumps({"type": kind, kind.lower(): body}).encode()
        record = b"%d\n%s" % (len(event), event)
        self._stream.sendall(b"%x\r\n%s\r\n" % (len(record), record))
