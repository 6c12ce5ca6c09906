"""The agent's flags, and the AgentInfo that follows from them."""

import os
import re
import shutil
from dataclasses import dataclass

from ..flags import CommonFlags, Fatal, Seconds
from ..messages import Json, compact
from ..protobuf import parse_json
from ..resources import Resources, parse_value


@dataclass
class AgentFlags(CommonFlags):
    port: int = 5051
    master: str = ""
    resources: str = ""
    attributes: str = ""
    runtime_dir: str = ""
    fetcher_cache_dir: str = ""
    fetcher_stall_timeout: Seconds = Seconds(60)
    launcher: str = "linux" if os.geteuid() == 0 else "posix"
    isolation: str = "posix/cpu,posix/mem"
    switch_user: bool = True
    cgroups_hierarchy: str = "/sys/fs/cgroup"
    cgroups_root: str = "mesos"
    cgroups_enable_cfs: bool = False
    cgroups_destroy_timeout: Seconds = Seconds(60)
    agent_subsystems: str = ""
    executor_environment_variables: str = "{}"
    executor_registration_timeout: Seconds = Seconds(60)
    executor_reregistration_timeout: Seconds = Seconds(2)
    executor_shutdown_grace_period: Seconds = Seconds(5)
    recovery_timeout: Seconds = Seconds(900)
    registration_backoff_factor: Seconds = Seconds(1)
    authenticate_http_executors: bool = False
    jwt_secret_key: str = ""
    # The rest are accepted and change nothing.
    launcher_dir: str = ""
    http_credentials: str = ""
    containerizers: str = "mesos"
    systemd_enable_support: bool = True
    gc_delay: Seconds = Seconds(604800)
    gc_disk_headroom: str = "0.1"


def _items(flag: str, text: str) -> list[Json]:
    items = []
    for item in filter(None, text.split(";")):
        try:
            match = re.fullmatch(r"\s*([^:(]+)(?:\((.+)\))?:(.*)", item)
            if not match:
                raise ValueError("expected NAME:VALUE")
            items.append(compact(name=match[1], role=match[2], **parse_value(match[3])))
            if flag == "resources" and items[-1]["type"] == "TEXT":
                raise ValueError("a resource is a number or a list of ranges")
        except ValueError as error:
            raise Fatal(f"Failed to parse '{item}' in --{flag}: {error}") from error
    return items


def _host_resources(work_dir: str) -> list[Json]:
    """What Mesos offers when it is not told: the host's resources, less some for the system."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
    disk = shutil.disk_usage(work_dir).total >> 20
    return _items("resources", f"cpus:{os.cpu_count()};mem:{max(memory - 1024, memory // 2)};"
                               f"disk:{max(disk - 5120, disk // 2)};ports:[31000-32000]")


def agent_info(flags: AgentFlags) -> Json:
    os.makedirs(flags.work_dir, exist_ok=True)
    resources = _items("resources", flags.resources)
    named = {resource["name"] for resource in resources}
    resources += [each for each in _host_resources(flags.work_dir) if each["name"] not in named]
    return compact(hostname=flags.hostname, port=flags.port,
                   resources=Resources.of({"resources": resources}).to_json(),
                   attributes=_items("attributes", flags.attributes))


def executor_variables(flags: AgentFlags) -> dict[str, str]:
    try:
        variables = parse_json(flags.executor_environment_variables)
        if not isinstance(variables, dict) or any(type(v) is not str for v in variables.values()):
            raise ValueError("it must be a JSON object with only string values")
    except ValueError as error:
        raise Fatal(f"Failed to load flag 'executor_environment_variables': {error}") from error
    return variables
