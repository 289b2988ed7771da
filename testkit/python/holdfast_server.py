"""The pytest fixture `server`: a Holdfast with default settings that a test can kill and restart."""

import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

HOST = "127.0.0.1"
BINARIES = Path(os.environ.get("HOLDFAST_BIN", Path(__file__).parents[2] / "target/release"))


def wait_until(condition: Callable[[], object], seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.01)


def reserve_port(cleanup: ExitStack) -> int:
    # Bound but not listening: a server can share the port, and while it is down no one else is handed it.
    reservation = cleanup.enter_context(socket.socket())
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind((HOST, 0))
    return int(reservation.getsockname()[1])


class Server:
    """Keeps its port and its folder across restarts. Its log goes to the test's captured output."""

    def __init__(self, folder: Path, port: int, cleanup: ExitStack) -> None:
        self.port = port
        self.url = f"redis://{HOST}:{port}"
        self._folder = folder
        self._cleanup = cleanup
        self._start()

    def client(self, **options: Any) -> redis.Redis:
        client = redis.Redis(HOST, self.port, decode_responses=True, **options)
        self._cleanup.callback(client.close)
        return client

    def crash(self) -> None:
        """Kills the server with SIGKILL, and returns once a new one has loaded its files."""
        assert self._process.poll() is None, "the server had already exited"
        self._process.kill()
        self._process.wait()
        self._start()

    def stop(self) -> None:
        self._process.terminate()
        assert self._process.wait() == 0, "the server did not stop cleanly"

    def spawn(self, *command: str | Path, **options: Any) -> subprocess.Popen[str]:
        """Starts a program that finds the server in `REDIS_URL`, and is killed when the test ends."""
        environment = os.environ | {"REDIS_URL": self.url}
        process = subprocess.Popen(command, env=environment, text=True, **options)
        self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)
        return process

    def run(self, *command: str | Path) -> list[str]:
        """Runs a program, which must succeed, and gives the lines that it printed.

        When it prints `crash`, the server is crashed and the program is then sent a line.
        """
        program = self.spawn(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert program.stdin and program.stdout
        lines = []
        for line in program.stdout:
            lines.append(line.rstrip("\n"))
            if line == "crash\n":
                self.crash()
                print("restarted", file=program.stdin, flush=True)
        assert program.wait() == 0, lines
        return lines

    def _start(self) -> None:
        self._process = self.spawn(BINARIES / "holdfast", "--port", str(self.port), "--dir", self._folder)
        wait_until(self._is_ready)

    def _is_ready(self) -> bool:
        assert self._process.poll() is None, "the server did not start"
        try:
            with redis.Redis(HOST, self.port, retry=Retry(NoBackoff(), 0)) as probe:
                probe.dbsize()
        except redis.ConnectionError:  # Includes -LOADING.
            return False
        return True


@pytest.fixture
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    with ExitStack() as cleanup:
        yield Server(tmp_path_factory.mktemp("data"), reserve_port(cleanup), cleanup)
