"""A handler may fork between any two instructions of a hook."""

import platform

import pytest


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it steps with the trap flag")
@pytest.mark.parametrize("handler", ["-DTRACED_HANDLER", "-UTRACED_HANDLER"])
@pytest.mark.parametrize(("level", "pause_us"), [(3, 0), (3, 20_000), (2, 0)])
def test_fork_at_each_instruction(lab, handler, level, pause_us):
    warm_up = 5000
    lab.build("stepped.c", handler)
    children, failures = map(
        int, lab.trace(str(warm_up), str(pause_us), level=level).stdout.split()
    )
    assert children > 40
    assert failures == 0
    assert lab.paths()["main;child_done"] == children
    parent = min(lab.info()["processes"], key=lambda process: process["start_unix_ns"])
    calls = lab.calls(parent["file"])
    assert (calls["step"], calls["child_done"]) == (warm_up + 2, 0)
