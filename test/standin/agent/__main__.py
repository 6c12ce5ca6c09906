"""mesos-agent as a process."""

import asyncio
import signal
from functools import partial

from .. import program, transport
from ..clock import LoopClock
from ..flags import Fatal
from . import lifecycle, routes
from .containerizer import Containerizer
from .model import Agent
from .settings import AgentFlags


async def main(flags: AgentFlags) -> None:
    if not flags.master.rpartition(":")[2].isdigit():
        raise Fatal("Flag 'master' must be HOST:PORT; the stand-in does not model ZooKeeper")
    try:
        containerizer = Containerizer(flags)
    except OSError as error:
        raise Fatal(f"Failed to create a containerizer: {error}") from error
    finished = asyncio.Event()
    agent = Agent(flags, LoopClock(), containerizer,
                  dial=lambda link: program.start(transport.dial(flags.master, link)),
                  leave=finished.set)
    await transport.serve(flags.ip, flags.port, partial(routes.handle, agent))
    await asyncio.sleep(transport.STARTUP_SECONDS)
    lifecycle.recover(agent)
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, lifecycle.shut_down, agent)
    await finished.wait()


program.run(AgentFlags, main)
