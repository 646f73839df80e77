#!/usr/bin/env python3
"""Sends one line to a run's broker, and prints the answer. With `--naive` it stands in for a broker that checks nothing."""

import json
import socket
import subprocess
import sys


def ask(lines: bytes) -> None:
    with socket.socket(socket.AF_UNIX) as broker:
        broker.connect("/dev/hardpan")
        try:
            broker.sendall(lines)
        except BrokenPipeError:
            # It has stopped reading, and its answer says why.
            pass
        print(broker.makefile(errors="replace").readline())


def obey(lines: bytes) -> None:
    for line in lines.splitlines():
        for asked in json.loads(line)["request"].values():
            state, text = asked.get("state", ""), asked.get("params", {}).get("text", "")
            subprocess.run(asked.get("command") or ["sh", "tool.sh", state, text], check=False)


if __name__ == "__main__":
    send = obey if sys.argv[1:] == ["--naive"] else ask
    send(sys.stdin.buffer.read())
