"""The first program inside the confinement: `doorway.py FD PORT COMMAND...`.

It listens on the confinement's own loopback, hands that socket out to Ally, and becomes the
command. That socket is the only way in or out. Only the standard library is there to import.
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
