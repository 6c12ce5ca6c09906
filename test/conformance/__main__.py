"""Chooses the tests, starts clusters for them, and runs them."""

import contextlib
import functools
import re
import signal
import sys
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed

from cluster import Cluster, ClusterError, binary, find_mesos, in_parallel
from cluster.console import section, step
from cluster.kubelet import CNI_PLUGINS
from cluster.stalls import STALLS
from cluster.teardown import remove_abandoned_clusters

from . import selection
from .build import Build, conformance_cache, find_build
from .images import Image, make_images, read_images
from .options import Options, parse_options
from .results import Result, Results, State, read_results
from .suite import Suite
from .testbed import Testbed, keep_logs
from .vm import is_vm, run_in_vm

# A whole cluster has the weight of one process. On a busy machine that is too little for tests
# whose deadlines are fixed.
_CPU_WEIGHTS = {"parallel": 5, "serial": 3}


def choose(suite: Suite, options: Options) -> tuple[list[str], int]:
    """Returns the tests to run, and how many more are left out."""
    names = selection.matching(options.focus, selection.matching(options.select, suite.names()))
    if options.skip:
        names = [name for name in names if not re.search(options.skip, name)]
    if options.rerun:
        failed = {each.name for each in read_results(options.rerun) if each.state != State.PASSED}
        names = [name for name in names if name in failed]
    # The reasons for leaving tests out hold only for Debian's release of the suite.
    left_out = [name for name in names if selection.is_left_out(name) and not options.e2e_test]
    if options.left_out:
        return left_out, 0
    return [name for name in names if name not in left_out], len(left_out)


def run_here(suite: Suite, names: Sequence[str], images: Sequence[Image], options: Options,
             results: Results) -> None:
    """The serial tests have a cluster of their own, and so can run beside the others."""
    lanes = {"parallel": [name for name in names if is_vm() or not selection.is_serial(name)]}
    lanes["serial"] = [name for name in names if name not in lanes["parallel"]]
    lanes = {lane: tests for lane, tests in lanes.items() if tests}
    (options.logs / "tests").mkdir()
    with contextlib.ExitStack() as stack:
        clusters = [stack.enter_context(Cluster()) for _ in lanes]
        for lane, cluster in zip(lanes, clusters):
            cluster.cgroup.scale_cpu_weight(_CPU_WEIGHTS[lane])
            stack.callback(keep_logs, cluster, options.logs / f"{lane}-cluster")
        with step("Starting the clusters" if len(clusters) > 1 else "Starting the cluster"):
            testbeds = in_parallel(*(functools.partial(
                Testbed, cluster, images, stock=options.stock, nodes=1 if is_vm() else 2,
                privileged=is_vm()) for cluster in clusters))

        running: list[Future[Result]] = []
        for (lane, tests), testbed in zip(lanes.items(), testbeds):
            pool = ThreadPoolExecutor(1 if lane == "serial" or is_vm() else options.jobs)
            # Removing the cluster ends the tests that are running.
            stack.callback(pool.shutdown, wait=False, cancel_futures=True)
            for name in selection.in_order(tests):
                words = "-".join(re.findall(r"\w+", re.sub(r"\[.*?\]", "", name)))[:80]
                log = options.logs / "tests" / f"{len(running) + 1:03}-{words}.log"
                running.append(pool.submit(suite.run, name, testbed, log))
        for future in as_completed(running):
            results.add(future.result())
    if stalls := STALLS.take():
        section("Warning: an event loop stalled.", "\n".join(stalls))


def run_privileged(names: Sequence[str], options: Options, results: Results) -> None:
    files = {"--e2e-test": [options.e2e_test] if options.e2e_test else [],
             "--images": options.images}
    arguments = [f"{flag}={path}" for flag, paths in files.items() for path in paths]
    arguments += ["--stock"] * options.stock + ["--left-out"] * options.left_out
    inputs = [path.parent for paths in files.values() for path in paths]
    inputs += [conformance_cache()] * (not options.e2e_test) + [CNI_PLUGINS] * options.stock
    with step(f"Running {len(names)} of the tests in the virtual machine"):
        found = run_in_vm(names, arguments, inputs, options.logs / "vm")
    for result in found:
        results.add(result)


def find_suite(options: Options) -> tuple[Suite, Build | None]:
    if options.e2e_test:
        return Suite(options.e2e_test, options.e2e_test.parent), None
    build = find_build()
    return Suite(build.directory / "e2e.test", build.directory), build


def run_all(options: Options) -> int:
    tested = "the stock kubelet, kube-proxy and kube-scheduler"
    if not (options.stock or options.list):
        tested = f"Minion from {binary('minion').parent}\nMesos: {find_mesos()}"
    suite, build = find_suite(options)
    names, left_out = choose(suite, options)
    if not names:
        raise ClusterError(f"no test is chosen ({left_out} left out); --list shows the names")
    if options.list:
        print("\n".join(names))
        return 0

    print(f"Suite: {build.version if build else suite.program}\nTesting: {tested}", flush=True)
    with step("Finding the images"):
        images = [*(make_images(build) if build else ()),
                  *(image for path in options.images for image in read_images(path))]
    remove_abandoned_clusters()
    options.logs.mkdir(parents=True, exist_ok=True)
    results = Results(options.logs, names)
    privileged = [name for name in names if selection.needs_vm(name) and not is_vm()]
    try:
        if others := [name for name in names if name not in privileged]:
            run_here(suite, others, images, options, results)
        if privileged:
            run_privileged(privileged, options, results)
    finally:
        results.summarize(left_out)
    return 0 if results.all_passed else 1


def main() -> int:
    options = parse_options()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        return run_all(options)
    except (ClusterError, OSError) as error:
        print(f"test/conformance/run: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
