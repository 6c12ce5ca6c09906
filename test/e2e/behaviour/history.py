"""Every state that each pod and event has had, from one watch of each.

Cases read this and do not poll, so they miss no passing state and leave the API server idle.
"""

import collections
import contextlib
import http.client
import threading
import time

from cluster import ClusterError, WaitTimeout, scaled


class History:
    def __init__(self, admin):
        self._kube = admin.in_namespace("")
        self._lock = threading.Lock()
        self._changed = collections.defaultdict(lambda: threading.Condition(self._lock))
        self._pods = collections.defaultdict(list)
        self._events = collections.defaultdict(list)
        self._closed = False
        for resource, records, owner in (("pods", self._pods, "metadata"),
                                         ("events", self._events, "involvedObject")):
            threading.Thread(target=self._follow, args=(resource, records, owner),
                             daemon=True).start()

    def states(self, uid):
        """The pod's states, oldest first. "gone" is true in the last one once it is deleted."""
        return self._pods[uid]

    def events(self, uid):
        return self._events[uid]

    def wait(self, uid, description, find, timeout):
        """Calls `find` after each change to the pod or its events, until it finds something."""
        deadline = time.monotonic() + scaled(timeout)
        with self._lock:
            while not (found := find()):
                if self._closed:
                    raise ClusterError(f"the watch ended during the wait for {description}")
                if not self._changed[uid].wait(deadline - time.monotonic()):
                    raise WaitTimeout(f"waited {scaled(timeout):g} s for {description}")
            return found

    def close(self):
        with self._lock:
            self._closed = True
            for changed in self._changed.values():
                changed.notify_all()

    def _follow(self, resource, records, owner):
        with contextlib.suppress(OSError, http.client.HTTPException):
            for change in self._kube.watch(resource):
                seen = {**change["object"], "gone": change["type"] == "DELETED"}
                uid = seen[owner].get("uid")
                with self._lock:
                    records[uid].append(seen)
                    self._changed[uid].notify_all()
        self.close()
