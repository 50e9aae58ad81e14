"""End a process group when the harness goes, however it goes.

The harness holds the only writing end of a pipe, which the kernel closes even after `kill -9`.
Run as a script, it runs the command in its arguments, and ends that when standard input closes.
"""

import os
import select
import shutil
import signal
import subprocess
import sys
import threading


def exit_with_parent(pipe: int, scratch: str | None = None) -> None:
    def wait_then_end() -> None:
        hang_up = select.poll()
        hang_up.register(pipe, 0)  # hang-ups are always reported; data is left for its reader
        hang_up.poll()
        if scratch:
            shutil.rmtree(scratch, ignore_errors=True)
        os.killpg(0, signal.SIGKILL)
        os._exit(1)  # the first process of a container cannot kill itself

    threading.Thread(target=wait_then_end, name="enginegate-watchdog", daemon=True).start()


if __name__ == "__main__":
    exit_with_parent(0)
    sys.exit(subprocess.call(sys.argv[1:], stdin=subprocess.DEVNULL))
