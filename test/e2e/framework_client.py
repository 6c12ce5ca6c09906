"""A subscription to a Mesos master, on which the tests' own frameworks are built."""

import contextlib
import http.client
import json
import socket
import threading

from cluster import HttpError

TERMINAL = {"TASK_FINISHED", "TASK_FAILED", "TASK_KILLED", "TASK_DROPPED", "TASK_GONE"}


def scalars(cpus, mem):
    return [{"name": name, "type": "SCALAR", "scalar": {"value": value}}
            for name, value in (("cpus", cpus), ("mem", mem))]


class FrameworkClient:
    """Keeps its offers, its executors' failures, and every update, which it acknowledges."""

    def __init__(self, master, info, **subscription):
        self.failures = []
        self._master = master
        self._offers = []
        self._updates = []
        self._connection = http.client.HTTPConnection(master.address)
        address, port = master.address.split(":")
        self._socket = self._connection.sock = master.host.connect(address, int(port))
        self._socket.settimeout(None)
        info = {"user": "root", "checkpoint": True, "roles": ["*"],
                "capabilities": [{"type": "MULTI_ROLE"}, {"type": "PARTITION_AWARE"}], **info}
        self._connection.request(
            "POST", "/api/v1/scheduler",
            json.dumps({"type": "SUBSCRIBE",
                        "subscribe": {"framework_info": info, **subscription}}),
            {"Content-Type": "application/json", "Accept": "application/json"})
        self._stream = self._connection.getresponse()
        self._id = self._next_event()["subscribed"]["framework_id"]
        self._reader = threading.Thread(target=self._follow, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        """Ends the framework and its tasks."""
        with contextlib.suppress(OSError, HttpError):
            self._master.call("TEARDOWN", teardown={"framework_id": self._id})
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._reader.join()
        self._connection.close()

    def updates(self, task):
        return [status for status in self._updates if status["task_id"]["value"] == task]

    def _launch(self, offers, task_info):
        self._call("ACCEPT", offer_ids=[offer["id"] for offer in offers],
                   operations=[{"type": "LAUNCH", "launch": {"task_infos": [task_info]}}],
                   filters={"refuse_seconds": 0})

    def _call(self, kind, **body):
        self._master.host.http(
            f"{self._master.url}/api/v1/scheduler", "POST",
            {"type": kind, "framework_id": self._id, **({kind.lower(): body} if body else {})},
            headers={"Mesos-Stream-Id": self._stream.headers["Mesos-Stream-Id"]})

    def _next_event(self):
        return json.loads(self._stream.read(int(self._stream.readline())))

    def _follow(self):
        # The end of the stream, or a call that races with it, raises one of these.
        with contextlib.suppress(ValueError, OSError, http.client.HTTPException):
            while True:
                self._handle(self._next_event())

    def _handle(self, event):
        if event["type"] == "OFFERS":
            self._offered(event["offers"]["offers"])
        elif event["type"] == "RESCIND":
            self._offers[:] = [offer for offer in self._offers
                               if offer["id"] != event["rescind"]["offer_id"]]
        elif event["type"] == "FAILURE":
            self.failures.append(event["failure"])
        elif event["type"] == "UPDATE":
            status = event["update"]["status"]
            if "uuid" in status:
                self._call("ACKNOWLEDGE", **{key: status[key]
                                             for key in ("agent_id", "task_id", "uuid")})
            self._updates.append(status)

    def _offered(self, offers):
        self._offers += offers
