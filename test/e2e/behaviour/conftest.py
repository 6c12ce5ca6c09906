"""Starts all the selected cases in threads when pytest reaches the first.

Each pytest item then waits for its own case, and reports the result.
"""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from cluster import Cluster

from .case import Case
from .testbed import Testbed

# More would only queue for the processors, and stretch the delays that some cases rely on.
AT_ONCE = 16
# In a parallel run the other workers' clusters each run one test, and this one runs many. With this
# weight it gets at least one core of two, which keeps Docker's delays within what the cases allow.
CPU_WEIGHT = 3


def pytest_generate_tests(metafunc):
    if "runner" in metafunc.fixturenames:
        both = ["minion", "kubelet"] if metafunc.config.getoption("--full") else ["minion"]
        chosen = metafunc.config.getoption("--node")
        metafunc.parametrize("runner", [chosen] if chosen else both, indirect=True, scope="session")


class Runner:
    def __init__(self, kind, items, stack):
        self._stack = stack
        cluster = stack.enter_context(Cluster())
        cluster.cgroup.scale_cpu_weight(CPU_WEIGHT)
        self._testbed = Testbed(cluster, kind)
        queue, at_once = ThreadPoolExecutor(AT_ONCE), ThreadPoolExecutor(len(items))
        for pool in (queue, at_once):
            stack.callback(pool.shutdown, cancel_futures=True)
        stack.callback(self._testbed.history.close)
        self.results = {
            item: (at_once if item.get_closest_marker("patient") else queue).submit(self._run, item)
            for item in items}

    def _run(self, item):
        parameters = {name: value for name, value in item.callspec.params.items()
                      if name != "runner"}
        with Case(self._testbed) as case:
            item.function(case, **parameters)

    def forget(self, item):
        del self.results[item]
        if not self.results:
            self._stack.close()


@pytest.fixture(scope="session")
def runner(request, cluster_host):
    items = [item for item in request.session.items if "runner" in item.fixturenames
             and item.callspec.params["runner"] == request.param]
    with contextlib.ExitStack() as stack:
        yield Runner(request.param, items, stack)


@pytest.fixture
def case(request, runner):
    """The future of this test's result. The test function gets its real Case in another thread."""
    yield runner.results[request.node]
    runner.forget(request.node)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if "case" not in pyfuncitem.funcargs:
        return None
    pyfuncitem.funcargs["case"].result()
    return True
