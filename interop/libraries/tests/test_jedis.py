import os
from pathlib import Path

from holdfast_server import Server


def test_a_pool_carries_on_across_crashes(server: Server) -> None:
    program = Path(__file__).with_name("JedisJobs.java")
    lines = server.run("java", "--class-path", os.environ["HOLDFAST_JEDIS"], program)
    assert lines == ["crash", "crash", "done"]
