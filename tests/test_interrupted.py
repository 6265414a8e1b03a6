"""A handler may fork, or jump out, between any two instructions of a hook."""

import platform

import pytest

WARM_UP = 5000
ROUNDS = 399

pytestmark = [
    pytest.mark.skipif(platform.machine() != "x86_64", reason="it steps with the trap flag"),
    pytest.mark.parametrize("handler", ["-DTRACED_HANDLER", "-UTRACED_HANDLER"]),
    pytest.mark.parametrize("scope", ["-DANNOTATED", "-UANNOTATED"]),
    pytest.mark.parametrize(("level", "pause_us"), [(3, 0), (3, 1000), (2, 0), (2, 1000)]),
]


def interrupt(lab, how, flags, level, pause_us):
    lab.build("stepped.c", *flags)
    printed = lab.trace(how, str(WARM_UP), str(pause_us), level=level).stdout
    interruptions, failures = map(int, printed.split())
    assert interruptions > 20 and failures == 0
    assert lab.paths()["main;went_on"] == interruptions
    return interruptions


def test_fork(lab, handler, scope, level, pause_us):
    interrupt(lab, "fork", [handler, scope], level, pause_us)
    parent = min(lab.info()["processes"], key=lambda process: process["start_unix_ns"])
    calls = lab.calls(parent["file"])
    assert (calls["step"], calls["went_on"]) == (WARM_UP + 2, 0)
    assert calls["scope"] == (WARM_UP + 2 if scope == "-DANNOTATED" else 0)


def test_jump(lab, handler, scope, level, pause_us):
    jumps = interrupt(lab, "jump", [handler, scope], level, pause_us)
    assert ROUNDS - jumps <= lab.calls()["step"] - WARM_UP - 1 <= ROUNDS
