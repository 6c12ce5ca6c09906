"""Starts all the selected cases when the first is due. Each pytest item then reports one."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from cluster import Cluster

from .bench import Bench
from .case import Case

# More would only queue for the processors, and stretch the delays that some cases rely on.
AT_ONCE = 16


def pytest_generate_tests(metafunc):
    if "runner" in metafunc.fixturenames:
        both = ["minion", "kubelet"] if metafunc.config.getoption("--full") else ["minion"]
        chosen = metafunc.config.getoption("--node")
        metafunc.parametrize("runner", [chosen] if chosen else both, indirect=True, scope="session")


class Runner:
    def __init__(self, kind, items, stack):
        self._stack = stack
        self._bench = Bench(stack.enter_context(Cluster()), kind)
        queue, at_once = ThreadPoolExecutor(AT_ONCE), ThreadPoolExecutor(len(items))
        for pool in (queue, at_once):
            stack.callback(pool.shutdown, cancel_futures=True)
        stack.callback(self._bench.history.close)
        self.results = {
            item: (at_once if item.get_closest_marker("patient") else queue).submit(self._run, item)
            for item in items}

    def _run(self, item):
        parameters = {name: value for name, value in item.callspec.params.items()
                      if name != "runner"}
        with Case(self._bench) as case:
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
    """Stands for the Case, which the test function gets in another thread."""
    yield runner.results[request.node]
    runner.forget(request.node)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if "case" not in pyfuncitem.funcargs:
        return None
    pyfuncitem.funcargs["case"].result()
    return True
