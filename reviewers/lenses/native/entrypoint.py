"""The first program inside the sandbox: `entrypoint.py FD PORT COMMAND...`.

It listens on the sandbox's own loopback, passes that socket out to Ally, and executes the
command. That socket is the only way in or out. Only the standard library can be imported here.
"""

import os
import socket
import sys

if __name__ == "__main__":
    descriptor, port, *command = sys.argv[1:]
    with (
        socket.socket(fileno=int(descriptor)) as outside,
        socket.create_server(("127.0.0.1", int(port))) as listener,
    ):
        socket.send_fds(outside, [b"."], [listener.fileno()])
    os.execv(command[0], command)
