"""An executor's life: its start, the tasks it is given, its shutdown and its end."""

import logging
import os
import signal
import uuid
from functools import partial
from pathlib import Path

from ..flags import format_duration
from ..messages import Json, new_task, pick, state_for, unwrap, wrap
from . import statuses, tokens
from .containers import Launch, Termination
from .model import Agent, Executor, Framework

_DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_COMMAND_EXECUTOR_RESOURCES = [{"name": "cpus", "type": "SCALAR", "scalar": {"value": 0.1}},
                               {"name": "mem", "type": "SCALAR", "scalar": {"value": 32.0}}]


def run_task(agent: Agent, framework_info: Json, task: Json, new_executor: bool) -> None:
    framework = agent.frameworks.setdefault(unwrap(framework_info, "id"), Framework(framework_info))
    task_id = unwrap(task, "task_id")
    info = task.get("executor") or {
        "executor_id": task["task_id"], "framework_id": wrap(framework.id),
        "command": task["command"], "resources": _COMMAND_EXECUTOR_RESOURCES}
    executor = framework.executors.get(unwrap(info, "executor_id"))

    def drop(message: str, reason: str = "REASON_EXECUTOR_TERMINATED", **fields: Json) -> None:
        statuses.report(agent, framework, task_id, state=state_for(framework.info, "TASK_DROPPED"),
                        reason=reason, message=message, **fields)

    if agent.draining:
        drop("Task was received while agent was already draining", "REASON_AGENT_DRAINING")
        if new_executor:
            _announce_exit(agent, info, -1)
    elif executor and new_executor:
        # The old one has ended, and the scheduler has not acknowledged all its updates yet.
        if executor.state == "terminated":
            _announce_exit(agent, info, -1)
        drop("Master wants to launch executor, but one already exists")
    elif executor and executor.state in ("terminating", "terminated"):
        drop(f"Executor {executor.state}")
    elif executor:
        executor.queued[task_id] = task
        if executor.state == "running":
            deliver_queued(agent, executor)
    elif not new_executor:
        drop("No executor is expected to launch and there is none running")
    else:
        try:
            _start(agent, framework, info, task)
        except OSError as error:
            _announce_exit(agent, info, -1)
            drop(str(error), executor_id=info["executor_id"])
    tidy(agent, framework)


def deliver_queued(agent: Agent, executor: Executor) -> None:
    """The cgroup grows, and the tasks are saved, before the executor hears of them."""
    queued = list(executor.queued.values())
    executor.queued.clear()
    for task in queued:
        executor.tasks[unwrap(task, "task_id")] = new_task(task, executor.framework_id)
    updated = agent.containers.update(executor.container_id, statuses.limits_of(agent, executor))
    agent.save()
    for task in queued if updated else []:
        executor.send("LAUNCH", task=task)


def _grace_period(agent: Agent, executor: Executor) -> float:
    if period := executor.info.get("shutdown_grace_period"):
        return float(period["nanoseconds"] / 1e9)
    return agent.flags.executor_shutdown_grace_period


def _environment(agent: Agent, framework: Framework, executor: Executor) -> dict[str, str]:
    flags = agent.flags
    recovery = {
        "MESOS_RECOVERY_TIMEOUT": format_duration(flags.recovery_timeout),
        "MESOS_SUBSCRIPTION_BACKOFF_MAX": format_duration(flags.executor_reregistration_timeout),
    }
    own = executor.info["command"].get("environment", {}).get("variables", [])
    return {
        "PATH": _DEFAULT_PATH,
        "LIBPROCESS_IP": flags.ip,
        **agent.executor_variables,
        "LIBPROCESS_PORT": "0",
        "MESOS_AGENT_ENDPOINT": f"{flags.ip}:{flags.port}",
        "MESOS_CHECKPOINT": str(int(framework.info["checkpoint"])),
        "MESOS_DIRECTORY": executor.sandbox,
        "MESOS_SANDBOX": executor.sandbox,
        "MESOS_EXECUTOR_ID": executor.id,
        "MESOS_EXECUTOR_SHUTDOWN_GRACE_PERIOD": format_duration(_grace_period(agent, executor)),
        "MESOS_FRAMEWORK_ID": framework.id,
        "MESOS_HTTP_COMMAND_EXECUTOR": "0",
        "MESOS_SLAVE_ID": agent.id,
        "MESOS_SLAVE_PID": agent.pid,
        **({"MESOS_EXECUTOR_AUTHENTICATION_TOKEN": tokens.make(flags, executor.container_id)}
           if flags.jwt_secret_key else {}),
        **(recovery if framework.info["checkpoint"] else {}),
        **{variable["name"]: variable["value"] for variable in own},
    }


def _start(agent: Agent, framework: Framework, info: Json, task: Json) -> None:
    container_id = str(uuid.uuid4())
    sandbox = Path(agent.flags.work_dir, "slaves", agent.id, "frameworks", framework.id,
                   "executors", unwrap(info, "executor_id"), "runs", container_id).absolute()
    user = info["command"].get("user", framework.info["user"]) if agent.flags.switch_user else None
    try:
        agent.containers.make_sandbox(sandbox, user)
    except OSError as error:
        raise OSError(f"Failed to create executor directory '{sandbox}': {error}") from error
    logging.info("Launching executor %s in %s", unwrap(info, "executor_id"), sandbox)
    executor = Executor(info, container_id, str(sandbox), is_command="command" in task,
                        queued={unwrap(task, "task_id"): task})
    framework.executors[executor.id] = executor
    executor.pid = agent.containers.launch(
        Launch(container_id, sandbox, user, info["command"],
               _environment(agent, framework, executor), statuses.limits_of(agent, executor),
               partial(_started, agent, framework, executor)),
        partial(ended, agent, framework, executor))
    timeout = agent.flags.executor_registration_timeout
    agent.clock.after(timeout, lambda: destroy_if_silent(
        agent, executor, reason="REASON_EXECUTOR_REGISTRATION_TIMEOUT",
        message=f"Executor did not register within {format_duration(timeout)}"))


def _started(agent: Agent, framework: Framework, executor: Executor) -> None:
    if executor.is_command and executor.state == "registering":
        executor.state = "running"
        deliver_queued(agent, executor)
        for state in ("TASK_STARTING", "TASK_RUNNING"):
            statuses.report(agent, framework, executor.id, state=state, source="SOURCE_EXECUTOR",
                            executor_id=wrap(executor.id))


def destroy_if_silent(agent: Agent, executor: Executor, **cause: str) -> None:
    if executor.state == "registering":
        executor.state, executor.cause = "terminating", cause
        agent.containers.destroy(executor.container_id)


def kill_task(agent: Agent, framework: Framework, call: Json) -> None:
    """A kill is only relayed, and nothing enforces it."""
    task_id = unwrap(call, "task_id")
    executor = framework.executor_of(task_id)
    if not executor:
        statuses.report(agent, framework, task_id, state=state_for(framework.info, "TASK_DROPPED"),
                        reason="REASON_EXECUTOR_TERMINATED", message="Cannot find executor")
    elif executor.is_command:
        shut_down(agent, executor)
    elif executor.state == "registering":
        statuses.report(agent, framework, task_id, state="TASK_KILLED",
                        reason="REASON_TASK_KILLED_DURING_LAUNCH", executor_id=wrap(executor.id),
                        message="Killed before delivery to the executor")
    elif executor.state == "running":
        executor.send("KILL", **pick(call, "task_id", "kill_policy"))


def drain(agent: Agent) -> None:
    agent.draining = bool(agent.frameworks)
    for executor in agent.executors():
        for task in executor.live_tasks():
            kill_task(agent, agent.frameworks[executor.framework_id], pick(task, "task_id"))


def shut_down(agent: Agent, executor: Executor) -> None:
    """SHUTDOWN, and SIGKILL after the grace period. There is no SIGTERM."""
    if executor.state in ("registering", "running"):
        executor.state = "terminating"
        executor.send("SHUTDOWN")
        agent.clock.after(0 if executor.is_command else _grace_period(agent, executor),
                          lambda: agent.containers.destroy(executor.container_id))


def _command_result(executor: Executor, wait_status: int) -> Json:
    code = os.waitstatus_to_exitcode(wait_status & 0xFFFF)
    how = (f"exited with status {code}" if code >= 0
           else f"terminated with signal {signal.strsignal(-code)}")
    state = ("TASK_KILLED" if executor.state == "terminating"
             else "TASK_FAILED" if code else "TASK_FINISHED")
    return {"state": state, "message": f"Command {how}", "source": "SOURCE_EXECUTOR"}


def ended(agent: Agent, framework: Framework, executor: Executor, end: Termination) -> None:
    logging.info("Executor %s ended with wait status %d", executor.id, end.wait_status)
    final = {"state": "TASK_FAILED", "reason": "REASON_EXECUTOR_TERMINATED",
             "message": "Executor terminated"} | executor.cause | end.cause
    if executor.is_command and not end.cause and not executor.cause:
        final = _command_result(executor, end.wait_status)
    executor.state = "terminated"
    _announce_exit(agent, executor.info, end.wait_status)
    for task in executor.live_tasks():
        statuses.report(agent, framework, unwrap(task, "task_id"), executor_id=wrap(executor.id),
                        **final)
    tidy(agent, framework)


def _announce_exit(agent: Agent, info: Json, wait_status: int) -> None:
    agent.tell_master("executor_exited", framework_id=unwrap(info, "framework_id"),
                      executor_id=info["executor_id"], status=wait_status)


def tidy(agent: Agent, framework: Framework) -> None:
    """Forgets ended executors that owe no update, and a framework that has no executor."""
    for executor in list(framework.executors.values()):
        if executor.state == "terminated" and (framework.terminating or not executor.tasks):
            del framework.executors[executor.id]
            if executor.stream:
                executor.stream.end()
    if not framework.executors:
        agent.frameworks.pop(framework.id, None)
    agent.draining = agent.draining and bool(agent.frameworks)
    agent.save()
    if agent.phase == "terminating" and not agent.frameworks:
        agent.leave()
