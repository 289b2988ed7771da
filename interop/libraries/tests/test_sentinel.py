import os
from pathlib import Path

import pytest
from holdfast_server import BINARIES
from sentinel_drill import drill


@pytest.mark.parametrize(("fault", "acks", "sentinel"), [("kill", 1, "redis8"), ("pause", 2, "valkey9")])
def test_failovers_lose_no_write_and_give_no_lock_two_owners(fault: str, acks: int, sentinel: str) -> None:
    program = Path(os.environ["HOLDFAST_PEERS"], sentinel, "bin/redis-sentinel")
    losses = drill(str(BINARIES.resolve() / "holdfast"), str(program), fault, 3, [f"min-replicas-to-ack {acks}"])
    assert losses.acknowledged > 0
    assert (losses.lost, losses.locks_with_two_owners) == (0, 0)
