"""The real collector, and programs built by nvcc, against stand-ins for CUDA and CUPTI."""

import collections
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest

from cuda import kit
from cuda.kit import bare, of_type
from harness import LIBDIR, PREFIX, ROOT, TESTS, Lab, need, unsanitized

KERNEL_NS = 50000


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    need(kit.NVCC and (LIBDIR / "libfntrace-cuda.so").exists(), "the CUDA toolkit")
    lab = Lab(tmp_path_factory.mktemp("cuda"))
    kit.build_standins(lab.path)
    for source in "scenario.cu", "habits.cu":
        kit.build_program(source, lab.path / Path(source).stem, lab.environment, lab.path)
    return lab.path


@pytest.fixture
def gpu(lab, built):
    lab.environment["LD_LIBRARY_PATH"] = str(built)
    (lab.path / "prog").symlink_to(built / "habits")
    (lab.path / "scenario").symlink_to(built / "scenario")
    return lab


def kernels(lab, trace=None):
    rows = lab.table("summary", "--by", "kernel", trace or lab.traces)["kernels"]
    return {bare(row["name"]): row["calls"] for row in rows}


def gpu_paths(lab):
    """Kernels by the program's own functions above them."""
    own = ["launch_some", "launch", "replay", "[launch]", "[unknown launch]"]
    paths = collections.Counter()
    for path, ns in lab.paths(weight="gpu").items():
        paths[";".join(name for name in path.split(";") if name in own)] += ns / KERNEL_NS
    return paths


def notes(lab):
    return "\n".join(lab.info()["notes"])


@pytest.mark.parametrize("first_id", [1, 2**32 - 12])
def test_scenario(gpu, first_id):
    gpu.trace(program="./scenario", env={"STANDIN_FIRST_ID": str(first_id)})
    for _ in "as recorded", "sealed":
        kit.check_scenario(gpu.records())
        gpu.view("seal", gpu.traces)
    rows = {(row["type"], bare(row["name"])): row for row in gpu.json("summary")["functions"]}
    assert (
        rows["function", "forward"]["gpu_ns"]
        == rows["function", "backward"]["gpu_ns"]
        == 3 * KERNEL_NS
    )
    assert "2 launches have no record" in notes(gpu) and "no known launch" not in notes(gpu)
    assert gpu.info()["processes"][0]["devices"][0]["multiprocessors"] == 132
    (copy,) = (
        r
        for r in gpu.table("summary", "--by", "copy", gpu.traces)["copies"]
        if r["source_kind"] == "pageable"
    )
    assert copy["bytes_per_second"] == pytest.approx(20e9, rel=0.01)


def test_a_program_that_was_never_recompiled(gpu, built):
    kit.build_program("scenario.cu", gpu.path / "plain", gpu.environment, built, host="g++")
    gpu.run("trace-run", "-o", f"{gpu.traces}/", "--", "./plain")
    assert kernels(gpu) == {"scale<float>": 11, "reverse_tile": 1}
    assert [k["path"] for k in of_type(gpu.records(), "kernel")][:3] == [
        ["forward", "cudaLaunchKernel"]
    ] * 3


def test_the_example(gpu, built):
    kit.build_program(ROOT / "examples/smooth.cu", gpu.path / "smooth", gpu.environment, built)
    gpu.trace(program="./smooth")
    assert gpu.rows()["smooth"]["gpu_ns"] == 20 * KERNEL_NS


@pytest.mark.parametrize("release", ["12.1", "12.9"])
def test_cupti_12(gpu, built, release):
    """The stand-in writes that release's records, and that release's library walks them."""
    need(shutil.which("micromamba"), "micromamba, for CUPTI 12")
    home = Path.home() / f".cache/fntrace-cupti-{release}"
    if not kit.real_cupti(home):
        packages = [f"cuda-cupti={release}", f"cuda-cupti-dev={release}"]
        gpu.run(
            "micromamba",
            "create",
            "-yq",
            "-p",
            home,
            "-c",
            "conda-forge",
            "--no-deps",
            *packages,
            timeout=600,
        )
    kit.build_standins(gpu.path / "12", home)
    env = {"LD_LIBRARY_PATH": str(gpu.path / "12"), "LD_PRELOAD": "libcupti.so.12"}
    gpu.trace(program="./scenario", env=env)
    kit.check_scenario(gpu.records())


@pytest.mark.parametrize("form", ["perfetto", "chrome"])
def test_timeline(gpu, form):
    gpu.trace(program="./scenario")
    arguments = "args" if form == "chrome" else "debug"
    arrows, tracks, tile, memory, overhead = gpu.perfetto(
        "select a.name, b.category, count(*) from flow join slice a on a.id = slice_out"
        " join slice b on b.id = slice_in group by 1, 2 order by 1, 2",
        "select distinct substr(p.name, 1, 20), t.name from slice s"
        " join track t on t.id = s.track_id"
        " join track p on p.id = t.parent_id where category = 'kernel' order by 2"
        if form == "perfetto"
        else "select distinct substr(process.name, 1, 20), thread.name from slice"
        " join thread_track t on t.id = track_id join thread using (utid) join process using (upid)"
        " where category = 'kernel' order by 2",
        f"select dur, extract_arg(arg_set_id, '{arguments}.grid_y') from slice"
        " where category = 'kernel' and name like 'reverse%'",
        "select cast(value as int) from counter join counter_track t on t.id = track_id"
        " where name like 'bytes in use: CUDA device 0%' order by ts",
        "select name from slice where category = 'overhead'",
        options=["--format", form],
    )
    assert arrows == [
        ["__cudaLaunchKernel", "kernel", 6],
        ["cudaGraphLaunch", "kernel", 6],
        ["cudaGraphLaunch", "memset", 3],
        ["cudaMemcpy", "copy", 1],
        ["cudaMemcpyAsync", "copy", 2],
        ["cudaMemset", "memset", 1],
    ]
    assert tracks == [["GPU 0 (Stand-in GPU)", f"stream {number}"] for number in (13, 14)]
    assert tile == [[KERNEL_NS, 128]] and overhead == [["CUPTI: managing resources"]]
    assert memory == [[4 << 20], [8 << 20], [4 << 20]]


@pytest.mark.parametrize("budget", [0, 40000, 3000])
def test_the_budget_leaves_no_arrow_without_its_ends(gpu, budget):
    gpu.trace("many", 5000, env={"STANDIN_KERNEL_NS": "20000"})
    gpu.view("convert", "--format", "chrome", "--max-slices", budget, "-o", "t.json", gpu.traces)
    text = (gpu.path / "t.json").read_text()
    slices, arrows, drawn = (
        rows[0][0]
        for rows in gpu.perfetto(
            "select count(*) from slice",
            "select count(*) from flow",
            "select count(*) from slice where category = 'kernel'",
            options=["--max-slices", budget],
        )
    )
    assert text.count('"ph":"s"') == text.count('"ph":"f"') == arrows
    assert slices <= budget or not budget
    assert arrows == drawn == 5000 or budget == 3000


@pytest.mark.parametrize(
    ("mask", "types"),
    [
        ("functions", set()),
        ("functions,cuda-api", {"cuda-api"}),
        ("functions,gpu", {"kernel", "copy", "memset", "wait", "overhead"}),
        ("memory", {"allocate", "free"}),
        ("nvtx", {"nvtx", "mark"}),
    ],
)
def test_each_bit(gpu, mask, types):
    gpu.trace(program="./scenario", filter=mask)
    found = {r["type"] for r in gpu.records() if r["name"] != "[launch]"}
    assert found - {"function", "track", "thread", "process", "delay"} == types


@pytest.mark.parametrize("mask", ["all", "functions,gpu"])
def test_quiet_launchers_on_two_threads_across_a_wrap(gpu, mask):
    env = {"STANDIN_FIRST_ID": str(2**32 - 100000), "STANDIN_KERNEL_NS": "1"}
    gpu.trace("threads", 100000, filter=mask, env=env)
    path = "launch_some;launch" + (";[launch]" if "gpu" in mask else "")
    assert gpu_paths(gpu) == {path: 200000 / KERNEL_NS}
    assert gpu.calls()["launch"] == 200000


def test_a_graph_replayed_100000_times(gpu):
    gpu.trace("graph", 100000, env={"STANDIN_KERNEL_NS": "1"})
    assert kernels(gpu) == {"work": 200000} and set(gpu_paths(gpu)) == {"replay"}
    gpu.view("seal", gpu.traces)
    assert "dropped" not in notes(gpu)


def test_peers_managed_memory_names_results_and_latency(gpu):
    gpu.trace("devices", gpu_latency="yes", level=3)
    records = gpu.records()
    (peer,), (kernel,) = of_type(records, "copy"), of_type(records, "kernel")
    assert [peer["arguments"][key] for key in ["source_device", "destination_device", "bytes"]] == [
        0,
        1,
        4096,
    ]
    assert kernel["arguments"]["device"] == 1
    assert [
        kernel["start_ns"] - kernel["arguments"][key] for key in ["queued_ns", "submitted_ns"]
    ] == [2000, 1000]
    assert {r["name"] for r in of_type(records, "allocate")} == {
        "CUDA device 0",
        "CUDA device 1",
        "CUDA managed",
    }
    launches = [r["arguments"] for r in records if r["name"] == "__cudaLaunchKernel"]
    assert [(call["result"], call["callback_id"]) for call in launches] == [(0, 505), (1, 505)]
    assert "no record" not in notes(gpu)
    assert ["stream 14 (uploads)"] in gpu.perfetto("select name from track")[0]


def test_calls_that_only_ask_are_at_level_3(gpu):
    for level, calls in (2, 0), (3, 8):
        gpu.trace(program="./scenario", level=level)
        assert gpu.calls()["cudaGetLastError"] == calls


def test_work_with_no_launch_is_kept_on_a_lane_of_its_own(gpu):
    gpu.trace("orphan", env={"STANDIN_KERNEL_NS": "400000000"})
    assert set(gpu_paths(gpu)) == {"launch", "[unknown launch]"}
    assert "1 pieces of device work have no known launch" in notes(gpu)
    assert gpu.perfetto(
        "select count(distinct track_id), max(depth), min(dur) from slice where category = 'kernel'"
    ) == [[[2, 0, 400000000]]]


def test_gaps_are_charged_to_the_late_launch(gpu):
    gpu.trace("gaps", env={"STANDIN_KERNEL_NS": "5000000"})
    rows = gpu.table("summary", "--by", "gap", gpu.traces)["gaps"]
    states = {row["state"]: row["time_ns"] for row in rows if row["state"] != "gap"}
    assert (states["compute"], states["copies"], states["communication"]) == (15e6, 0, 5e6)
    gap = rows[4]
    assert gap["path"].startswith("main > think_then_launch() > launch_other()")
    assert gap["late_gaps"] == 1 and 19e6 < gap["late_ns"] <= gap["time_ns"] <= states["idle"]


def test_steps_have_their_gpu_time(gpu):
    gpu.trace("steps")
    busy = [step["gpu_busy_ns"] for step in gpu.table("steps", gpu.traces)["steps"]]
    assert busy == pytest.approx([KERNEL_NS, 2 * KERNEL_NS, 3 * KERNEL_NS], abs=2000)


def test_stop_and_save_wait_for_work_and_reset_leaves_it_out(gpu):
    gpu.trace("control", filter=None, env={"STANDIN_KERNEL_NS": "5000000"})
    assert kernels(gpu, "saved.fntrace") == {"work": 4}
    assert kernels(gpu) == {"work": 44} and "no known launch" not in notes(gpu)


@pytest.mark.parametrize("ending", ["exit", "reset", "fork"])
def test_finished_work_is_never_lost(gpu, ending):
    gpu.trace(ending)
    assert kernels(gpu) == {"work": 3}


def test_unfinished_work_does_not_hold_up_the_exit(gpu):
    gpu.trace("unfinished", env={"STANDIN_KERNEL_NS": str(3600 * 10**9)})
    assert "4 records of device work had no valid times" in notes(gpu)


def test_dropped_and_untimed_records_are_counted(gpu):
    gpu.trace("many", 1000, env={"STANDIN_DROP": "100", "STANDIN_UNTIMED": "33"})
    assert kernels(gpu) == {"work": 960}
    for note in (
        "10 records of device work were dropped",
        "30 records",
        "40 launches have no record",
    ):
        assert note in notes(gpu)


def test_a_kill_loses_under_a_second_of_a_device_that_is_never_idle(gpu):
    env = {**gpu.settings(), "STANDIN_KERNEL_NS": "10000000"}
    with gpu.start("./prog", "forever", env=env) as process:
        while int(process.stdout.readline()) < 300:
            pass
        time.sleep(0.1)
        process.send_signal(signal.SIGKILL)
        finished = int(("300\n" + process.stdout.read()).split()[-1])
    assert kernels(gpu)["work"] >= finished - 200


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"STANDIN_SUBSCRIBE": "39"}, "another profiler or a debugger"),
        ({"STANDIN_VERSION": "140000", "LD_PRELOAD": "libcupti.so.13"}, "version 140000"),
        ({"STANDIN_VERSION": "18", "LD_PRELOAD": "libcupti.so.13"}, "version 18"),
        ({"TRACE_CUPTI": "/none/libcupti.so.13"}, "/none/libcupti.so.13"),
        ({"STANDIN_SUBSCRIBE": "999"}, "no driver"),
        ({"CUDA_INJECTION64_PATH": "./other.so"}, "names another profiler"),
    ],
)
def test_a_fault_gets_one_line_and_host_tracing_goes_on(gpu, env, cause):
    gpu.write({"other.c": "int InitializeInjection(void) { return 1; }"})
    gpu.run("cc", "-shared", "other.c", "-o", "other.so")
    (line,) = gpu.trace("many", 5, env=env, silent=1).stderr.splitlines()
    assert cause in line and cause in notes(gpu) and gpu.calls()["launch"] == 5


def test_a_framework_shares_its_copy_of_cupti(gpu, built):
    """It is on no search path."""
    (gpu.path / "runtime").mkdir()
    shutil.copy(built / "libcuda_standin.so", gpu.path / "runtime")
    env = {
        "LD_LIBRARY_PATH": str(gpu.path / "runtime"),
        "LD_PRELOAD": str(built / "libcupti.so.13"),
    }
    gpu.trace("many", 5, env=env)
    assert kernels(gpu) == {"work": 5}


@pytest.mark.parametrize("capture", [None, *TESTS.glob("cuda/*.jsonl")])
def test_a_capture_replays(gpu, capture):
    """scripts/test-gpu saves one from a real GPU. The first is the stand-in's."""
    if not capture:
        capture = gpu.path / "capture.jsonl"
        kit.build_library(
            "capture.c",
            gpu.path / "capture.so",
            "-w",
            "-l:libcupti.so.13",
            f"-L{gpu.environment['LD_LIBRARY_PATH']}",
        )
        gpu.run(
            "./scenario", env={"CAPTURE": str(capture), "CUDA_INJECTION64_PATH": "./capture.so"}
        )
    gpu.run(
        "trace-run", "-o", f"{gpu.traces}/", "--", sys.executable, kit.HERE / "replay.py", capture
    )
    work = of_type(gpu.records(), "kernel", "memset", "copy")
    assert collections.Counter((w["type"], w["path"][-1]) for w in work) == {
        ("kernel", "cudaLaunchKernel"): 6,
        ("kernel", "cudaGraphLaunch"): 6,
        ("memset", "cudaGraphLaunch"): 3,
        ("memset", "cudaMemset"): 1,
        ("copy", "cudaMemcpy"): 1,
        ("copy", "cudaMemcpyAsync"): 2,
    }


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_nvtx(gpu, cc):
    (gpu.path / "prog").unlink()
    gpu.build(
        "ranges.c", "-D_GNU_SOURCE", f"-isystem{kit.find_in(kit.CUDA, 'cuda.h').parent}", cc=cc
    )
    assert gpu.trace(level=3).stdout == "0 1 -1\n" * 2
    paths, records = gpu.paths(), gpu.records()
    assert paths["main;own scope;step;outer;reduce;inner"] == 2 and paths["across threads"] == 1
    reduce = [record for record in records if record["name"] == "reduce"][-1]
    assert (reduce["kind"], reduce["arguments"]) == ("NCCL", {"category": 4, "payload": -7})
    assert "wörker" in [thread["name"] for thread in gpu.info()["threads"]]
    assert len(gpu.table("steps", "--step-name", "outer", gpu.traces)["steps"]) == 2

    kit.build_library("nvtx_listener.c", gpu.path / "listener.so")
    heard = gpu.trace(nvtx_mirror=1, env={"NVTX_INJECTION64_PATH": "./listener.so"}).stdout
    assert [line[6:] for line in heard.splitlines() if line.startswith("heard")] == [
        "push own scope in fntrace",
        "start loose in fntrace",
        "end 42 in fntrace",
        "pop in fntrace",
    ]


def test_the_project_builds_without_cuda(lab):
    said = lab.run("cmake", "-S", ROOT, "-B", "b", "-DFNTRACE_CUDA=OFF").stderr
    assert "CUDA collector is left out" in said
    assert "fntrace-cuda" not in lab.run("cmake", "--build", "b", "--target", "help").stdout


@unsanitized
def test_the_checks_for_a_real_gpu_pass_on_the_standin(gpu):
    report = gpu.run(
        sys.executable, "-B", kit.HERE / "on_gpu.py", PREFIX, "out", "--standin"
    ).stdout
    assert report.count(": passed") == 4 and "ns added to a launch" in report
