#!/usr/bin/env python3
"""Fails a primary over again and again under three stock Sentinels, and counts what clients lose.

    sentinel_drill.py SERVER SENTINEL kill|pause FAILOVERS [SETTING ...]
"""

import itertools
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import redis
from holdfast_server import HOST, reserve_port, wait_until
from redis.backoff import NoBackoff
from redis.retry import Retry

NAME = "drill"
# Sentinel's own periods, in milliseconds, shortened so that a failover takes seconds. It trusts a replica's report for
# five pings, so that is how long it must wait before it calls the primary down.
PERIODS = "info-period 100 ping-period 250 ask-period 50 publish-period 100 tilt-trigger 60000"
# Half the clients give a silent primary up, and half are still waiting when it resumes.
TIMEOUTS = [0.3, 0.3, 30.0, 30.0]


class Node:
    """A server or a Sentinel, which restarts from the file that it rewrites."""

    def __init__(self, program: str, settings: Sequence[str], cleanup: ExitStack) -> None:
        self.port = reserve_port(cleanup)
        self._program = program
        self._file = Path(cleanup.enter_context(tempfile.TemporaryDirectory()), "node.conf")
        self._file.write_text("\n".join([f"port {self.port}", f"bind {HOST}", *settings, ""]))
        self._client = redis.Redis(HOST, self.port, decode_responses=True, retry=Retry(NoBackoff(), 0), protocol=2)
        cleanup.callback(self._client.close)
        self.start()
        cleanup.callback(self.kill)

    def start(self) -> None:
        self.process = subprocess.Popen([self._program, self._file], cwd=self._file.parent, stdout=sys.stderr)
        wait_until(lambda: self.ask("PING"))

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def ask(self, *command: object) -> Any:
        """The reply, or nothing if the node is down."""
        with suppress(redis.ConnectionError):
            return self._client.execute_command(*command)  # type: ignore[no-untyped-call]
        return {}


@dataclass
class Client:
    """Takes numbered locks that it never releases, and adds unique members to a set."""

    name: int
    connection: redis.Redis
    locks: list[int] = field(default_factory=list)
    members: list[str] = field(default_factory=list)
    is_stopping: bool = False

    def run(self) -> None:
        lock = 0
        for turn in itertools.takewhile(lambda _: not self.is_stopping, itertools.count()):
            try:
                if self.connection.set(f"lock:{lock}", self.name, nx=True):
                    self.locks.append(lock)
                lock += 1
                self.connection.sadd("members", member := f"{self.name}:{turn}")
                self.members.append(member)
            except (redis.RedisError, OSError):
                self.connection.connection_pool.disconnect()
                time.sleep(0.02)
            time.sleep(0.002)


@dataclass
class Losses:
    acknowledged: int
    lost: int
    locks_with_two_owners: int


class Deployment:
    def __init__(self, server: str, sentinel: str, settings: Sequence[str], cleanup: ExitStack) -> None:
        settings = ["appendonly yes", "appendfsync always", "repl-diskless-sync-delay 0", *settings]
        self.primary = Node(server, settings, cleanup)
        follower = [*settings, f"replicaof {HOST} {self.primary.port}"]
        self.nodes = [self.primary, *(Node(server, follower, cleanup) for _ in range(2))]
        watch = [
            f"sentinel monitor {NAME} {HOST} {self.primary.port} 2",
            f"sentinel down-after-milliseconds {NAME} 1250",
            f"sentinel failover-timeout {NAME} 1500",
            f"sentinel parallel-syncs {NAME} 2",
        ]
        self.sentinels = [Node(sentinel, watch, cleanup) for _ in range(3)]
        for node in self.sentinels:
            node.ask("SENTINEL", "DEBUG", *PERIODS.split())

    def connect(self, timeout: float) -> redis.Redis:
        addresses = [(HOST, node.port) for node in self.sentinels]
        finder = redis.Sentinel(addresses, sentinel_kwargs={"protocol": 2})
        connection: redis.Redis = finder.master_for(
            NAME, socket_timeout=timeout, retry=Retry(NoBackoff(), 0), protocol=2
        )
        return connection

    def is_whole(self) -> bool:
        """Whether both replicas follow the primary, and every Sentinel knows that."""
        replicas = [node.ask("INFO").get("master_link_status") for node in self.nodes if node is not self.primary]
        return replicas == ["up", "up"] and all(map(self._sees_all, self.sentinels))

    def _sees_all(self, sentinel: Node) -> bool:
        replicas = [dict(zip(facts[::2], facts[1::2], strict=True)) for facts in sentinel.ask("SENTINEL", "REPLICAS", NAME)]
        seen = [(facts["flags"], facts["master-link-status"], int(facts["master-port"])) for facts in replicas]
        others = sentinel.ask("INFO")["master0"]["sentinels"]
        return others == 3 and seen == [("slave", "ok", self.primary.port)] * 2

    def await_successor(self) -> None:
        def named() -> set[int]:
            return {int(node.ask("SENTINEL", "GET-MASTER-ADDR-BY-NAME", NAME)[1]) for node in self.sentinels}

        wait_until(lambda: self.primary.port not in named())
        wait_until(lambda: len(named()) == 1)
        (self.primary,) = (node for node in self.nodes if node.port in named())

    @contextmanager
    def outage(self, fault: str, chance: random.Random) -> Iterator[None]:
        old = self.primary
        if fault == "pause":
            old.process.send_signal(signal.SIGSTOP)
            yield
            old.process.send_signal(signal.SIGCONT)
            return
        # On loopback every byte that was sent arrives. This leaves replicas behind, as a network does.
        behind = chance.sample([node for node in self.nodes if node is not old], chance.randint(0, 2))
        for node in behind:
            node.process.send_signal(signal.SIGSTOP)
        if behind:
            old.ask("CLIENT", "KILL", "TYPE", "replica")
        time.sleep(chance.uniform(0, 0.15))
        old.kill()
        for node in behind:
            node.process.send_signal(signal.SIGCONT)
        yield
        old.start()


def drill(server: str, sentinel: str, fault: str, failovers: int, settings: Sequence[str]) -> Losses:
    with ExitStack() as cleanup:
        deployment = Deployment(server, sentinel, settings, cleanup)
        clients = [Client(name, deployment.connect(timeout)) for name, timeout in enumerate(TIMEOUTS)]

        def await_writes(writers: Sequence[Client]) -> None:
            goal = 20 + sum(len(client.members) for client in writers)
            wait_until(lambda: sum(len(client.members) for client in writers) >= goal)

        def await_health() -> None:
            wait_until(deployment.is_whole)
            for client in clients:
                await_writes([client])

        with ThreadPoolExecutor(len(clients)) as threads:
            runs = [threads.submit(client.run) for client in clients]
            try:
                for seed in range(failovers):
                    await_health()
                    with deployment.outage(fault, random.Random(seed)):
                        deployment.await_successor()
                        # Time for hasty clients to use the new primary, if it takes writes yet.
                        time.sleep(0.3)
                await_health()
            finally:
                for client in clients:
                    client.is_stopping = True
        for run in runs:
            run.result()

        members = {member for client in clients for member in client.members}
        owners = Counter(lock for client in clients for lock in client.locks)
        kept_locks = set(deployment.primary.ask("KEYS", "lock:*"))
        return Losses(
            acknowledged=len(members) + owners.total(),
            lost=len(members - set(deployment.primary.ask("SMEMBERS", "members")))
            + sum(f"lock:{lock}" not in kept_locks for lock in owners),
            locks_with_two_owners=sum(count > 1 for count in owners.values()),
        )


if __name__ == "__main__":
    server, sentinel, fault, failovers, *settings = sys.argv[1:]
    print(drill(server, sentinel, fault, int(failovers), settings))
