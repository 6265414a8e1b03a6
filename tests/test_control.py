"""Starting, stopping and filtering a recording: by the program, by a setting, and from outside."""

import contextlib
import os

import pytest

from harness import need_root, wait_for


@pytest.fixture(params=["gcc", "clang"])
def controlled(lab, request):
    lab.build("controlled.c", cc=request.param)


def callers_of(lab, name, trace=None):
    return {path for path in lab.paths(trace) if path.endswith(f";{name}")}


def test_calls_open_at_a_start_and_a_stop(lab, controlled):
    assert "recording (all" in lab.trace("windows", filter=None).stderr
    rows = lab.rows(lab.file())
    assert (rows["leaf"]["calls"], rows["work"]["calls"]) == (20350, 3)
    assert callers_of(lab, "work") == {
        "main;windows;starts_inside;work",
        "main;windows;stops_inside;across the pause;work",
    }
    assert rows["main"]["calls"] == 0 and rows["across the pause"]["calls"] == 1
    assert rows["main"]["total_ns"] < lab.info()["span_ns"] - 100e6
    assert lab.file().stat().st_size < 200000
    assert "paused" in lab.view("summary", lab.traces).stderr
    lab.perfetto()


def test_a_program_that_never_starts_writes_nothing(lab):
    lab.build("controlled.c")
    assert lab.trace("steps", filter=None).stderr == "" and not lab.traces.exists()


def test_a_filter_of_none_forbids_a_start(lab):
    lab.build("controlled.c")
    assert "fntrace_start" in lab.trace("windows", filter="none", status=3).stderr
    assert not lab.traces.exists()


@pytest.mark.parametrize("ring", [None, "16M"])
def test_reset_save_and_other_outputs(lab, controlled, ring):
    errors = lab.trace("files", filter=None, ring=ring).stderr
    assert "bad%z" in errors and "cannot create /proc/none/" in errors
    leaves = {path.stem: lab.calls(path)["leaf"] for path in lab.path.glob("*.fntrace")}
    assert leaves == {"a": 7011, "saved": 7000, "b": 3001, "from-memory": 13}
    for name in leaves:
        assert callers_of(lab, "work", f"{name}.fntrace") == {"main;files;all along;work"}
    assert lab.rows("b.fntrace")["leaf"]["timed_calls"] == 3001
    assert lab.info("a.fntrace")["processes"][0]["end"] == "exited"


def test_mask_and_level_change(lab, controlled):
    lab.trace("filters")
    rows = lab.rows()
    assert rows["leaf"]["calls"] == 12000 and 7000 < rows["leaf"]["timed_calls"] < 12000
    assert lab.paths()["whole;masked"] == rows["whole"]["calls"] == 1
    assert callers_of(lab, "work") == {"main;filters;whole;work"}


@pytest.mark.parametrize("ring", [None, "256K"])
def test_any_number_of_times_while_threads_run(lab, controlled, ring):
    lab.trace("churn", filter=None, ring=ring)
    assert len(list(lab.traces.iterdir())) == 6
    for path in lab.traces.iterdir():
        callers = {p.partition(";inner")[2] for p in callers_of(lab, "leaf", path) if "[" not in p}
        assert callers <= {";scope;work;leaf", ";work;leaf"}
    assert lab.paths(max(lab.traces.iterdir(), key=os.path.getmtime))["spin;inner;scope"] > 0


@contextlib.contextmanager
def server(lab, **settings):
    """Gives a function that has it make so many calls."""
    lab.build("controlled.c")
    with lab.start("./prog", "serve", env=lab.settings(**settings)) as process:
        assert process.stdout.readline() == "ready\n"

        def serve(calls):
            print(calls, file=process.stdin, flush=True)
            assert process.stdout.readline() == "done\n"

        yield serve


def test_control_from_outside(lab):
    def control(*options):
        def is_served():
            return "idle" not in lab.view("control", lab.traces).stdout or serve(0)

        lab.view("control", *options, lab.traces)
        wait_for(is_served)
        return lab.view("control", lab.traces).stdout

    with server(lab, start="Paused") as serve:
        serve(1)
        assert "recording (all" in control("--resume")
        serve(20000)
        assert "paused" in control("--pause")
        serve(300)
        assert "recording (" in control("--resume", "--filter", "user:io")
        serve(4000)
        control("--filter", "functions", "--level", "3")
        serve(50000)
        rows = lab.rows()
        assert rows["leaf"]["calls"] == 70000 and rows["leaf"]["timed_calls"] >= 50000
        assert rows["served"]["calls"] == 2
        assert callers_of(lab, "work") == {"main;serve;work"}
        assert "no bit" in lab.view("control", "--filter", "user:x", lab.traces, status=1).stderr
        assert "Accepted" in lab.view("control", "--level", "loud", lab.traces, status=2).stderr
    wait_for(lambda: "no program" in lab.view("control", lab.traces, status=None).stderr)


def test_an_idle_program_with_no_thread_follows_at_its_next_call(lab):
    with server(lab, filter="functions", level=3) as serve:
        assert "idle" in lab.view("control", "--pause", lab.traces).stdout
        serve(1000)
        assert "idle" not in (state := lab.view("control", lab.traces).stdout) and "paused" in state
        assert lab.calls()["leaf"] == 0


def test_only_the_owner_has_control(lab):
    need_root()
    with server(lab):
        lab.file().chmod(0o644)
        with open(lab.file()) as readable:
            refusal = lab.run(
                *["setpriv", "--reuid=65534", "--inh-caps=+dac_read_search"],
                *["--ambient-caps=+dac_read_search", "trace-view", "control", "--pause"],
                readable.name,
                status=1,
            )
        assert "Permission denied" in refusal.stderr


def test_delayed_start(lab):
    lab.build("controlled.c")
    lab.trace("delayed", start=" 400 MS")
    rows = lab.rows()
    assert rows["leaf"]["calls"] == 20 and callers_of(lab, "work") == {"main;delayed;work"}
    assert rows["delayed"]["total_ns"] > 0 and rows["delayed"]["calls"] == 0


@pytest.mark.parametrize("name", [None, "step", "iteration"])
@pytest.mark.parametrize(
    ("start", "numbers"), [("step:4-6", [4, 5, 6]), ("Steps 8-", [8, 9]), ("step:1", [1])]
)
def test_start_tied_to_steps(lab, name, start, numbers):
    lab.build("controlled.c")
    lab.trace("steps", start=start, step=name)
    steps = lab.table("steps", lab.traces)["steps"]
    assert [(s["step"], s["epoch"]) for s in steps] == [(n, (n + 2) // 3) for n in numbers]
    assert lab.calls()["leaf"] == 1000 * sum(numbers)
