"""A container's top process, in the place of `mesos-containerizer launch`.

It waits for its orders on standard input, starts the command as its child, passes signals on, and
leaves the child's wait status in the file named by its argument, where a later agent can read it.
It runs as a script and imports nothing of the stand-in.
"""

import ctypes
import json
import os
import pwd
import signal
import sys
from typing import Any, NoReturn

_CLONE_NEWNS = 0x20000
_MS_REC, _MS_SLAVE = 0x4000, 0x80000
_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _execute(orders: dict[str, Any]) -> None:
    if orders["user"] and (account := pwd.getpwnam(orders["user"])).pw_uid != os.getuid():
        os.initgroups(account.pw_name, account.pw_gid)
        os.setgid(account.pw_gid)
        os.setuid(account.pw_uid)
    os.environ.clear()
    os.environ.update(orders["environment"])
    # Python ignores these two for itself.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    # os.execvp refuses the empty argv[0] that a command without arguments gets from Mesos.
    arguments = [os.fsencode(argument) for argument in orders["arguments"]]
    _check(_libc.execvp(os.fsencode(orders["program"]),
                        (ctypes.c_char_p * (len(arguments) + 1))(*arguments)))


def main() -> NoReturn:
    status_file = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def finish(wait_status: int) -> NoReturn:
        os.write(status_file, b"%d" % wait_status)
        os._exit(1 if wait_status else 0)

    text = sys.stdin.read()
    if not text:
        finish(1 << 8)
    orders = json.loads(text)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # Joining only now keeps the interpreter's memory off the executor's account.
    for cgroup in orders["cgroups"]:
        with open(f"{cgroup}/cgroup.procs", "w") as members:
            members.write(str(os.getpid()))
    if orders["own_mounts"]:
        _check(_libc.unshare(_CLONE_NEWNS))
        _check(_libc.mount(None, b"/", None, ctypes.c_ulong(_MS_REC | _MS_SLAVE), None))

    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    child = os.fork()
    if child == 0:
        try:
            _execute(orders)
        except (OSError, ValueError) as error:
            print(f"Failed to execute '{orders['program']}': {error}", file=sys.stderr, flush=True)
        # The parent appends the same status, which gives the 256256 that Mesos reports.
        finish(1 << 8)
    while True:
        number = signal.sigwait(signal.valid_signals())
        if number != signal.SIGCHLD:
            os.kill(child, number)
        elif (ended := os.waitpid(child, os.WNOHANG))[0]:
            finish(ended[1])


if __name__ == "__main__":
    main()
