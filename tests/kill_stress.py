#!/usr/bin/python3
"""Kills a busy threaded program at random moments. Every trace must open, be valid msgpack and
hold at least what the program had reported done."""

import argparse
import random
import shutil
import struct
import tempfile
import time

import msgpack

from harness import Lab

THREADS = 4


def kill_once(lab, choose):
    """Return the steps that the program had done."""
    (lab.path / "done").write_bytes(bytes(4096))
    shutil.rmtree(lab.traces, ignore_errors=True)
    ring = choose.choice([None, None, "256K"])
    with lab.start(
        "./prog", "count", env=lab.settings(level=choose.choice([2, 3]), ring=ring)
    ) as process:
        time.sleep(10 ** choose.uniform(-4, -1.3))
        process.kill()
    done = sum(struct.unpack_from(f"<{THREADS * 8}q", (lab.path / "done").read_bytes()))
    if not done and lab.view("info", lab.traces, status=None).returncode:
        message = lab.view("info", lab.traces, status=1).stderr
        assert any(cause in message for cause in ("No such file", "no trace in", "is empty")), (
            message
        )
        return 0

    calls = lab.calls()
    with lab.file().open("rb") as file:
        assert all(isinstance(item, list | bytes) or item == 0 for item in msgpack.Unpacker(file))
    assert lab.info()["processes"][0]["ended_early"]
    most = done + THREADS + calls["brief"]
    assert ring or all(done <= calls[name] <= most for name in ("step", "leaf")), (done, calls)
    assert not done or calls["step"]
    return done


def stress(lab, kills, seed):
    lab.build("server.c")
    choose = random.Random(seed)
    return [kill_once(lab, choose) for _ in range(kills)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 30))
    args = parser.parse_args()
    print(f"seed {args.seed}", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        steps = stress(Lab(scratch), args.kills, args.seed)
    print(f"{len(steps)} kills, {sum(map(bool, steps))} of them after work had begun: all whole")
