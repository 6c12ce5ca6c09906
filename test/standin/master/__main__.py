"""mesos-master as a process."""

import asyncio
from functools import partial

from .. import program, transport
from ..clock import LoopClock
from . import agents, routes
from .model import Master, MasterFlags


async def main(flags: MasterFlags) -> None:
    master = Master(flags, LoopClock())
    agents.await_known_agents(master)
    await transport.serve(flags.ip, flags.port, partial(routes.handle, master))
    await asyncio.Event().wait()


program.run(MasterFlags, main)
