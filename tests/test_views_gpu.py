"""The views and the selection on device work: tests/cuda/scenario.cu, against the stand-ins."""

import collections
import json

import pytest

from cuda import kit
from harness import Lab, need

ARROWS = """select count(*) from flow
    join slice a on slice_out = a.id join slice b on slice_in = b.id
    where b.category = 'kernel' and a.name glob '*cuda*Launch*'"""
KERNELS = "select count(*) from slice where category = 'kernel'"


@pytest.fixture(scope="module")
def gpu(tmp_path_factory):
    need(kit.NVCC and kit.real_cupti(), "nvcc and CUPTI")
    lab = Lab(tmp_path_factory.mktemp("gpu"))
    kit.build_standins(lab.path / "standins")
    kit.build_program("scenario.cu", lab.path / "prog", lab.environment, lab.path / "standins")
    lab.trace(level=3, env={"LD_LIBRARY_PATH": str(lab.path / "standins")})
    return lab


def kernels(lab, *options):
    lines = lab.view("export", "--format", "jsonl", "-o", "-", *options, lab.traces).stdout
    return kit.of_type(kit.read_export(lines), "kernel")


def length(records):
    return sum(record["end_ns"] - record["start_ns"] for record in records)


def test_gpu_time_by_function_and_by_path(gpu):
    backward = [kernel for kernel in kernels(gpu) if "backward" in kernel["path"]]
    assert len(backward) == 3 and gpu.rows()["backward"]["gpu_ns"] == length(backward)
    paths = gpu.paths(weight="gpu")
    assert sum(ns for path, ns in paths.items() if "backward" in path) == length(backward)
    assert any(path.endswith("cudaLaunchKernel;reverse_tile") for path in paths)
    assert not any(path.endswith("cudaLaunchKernel;reverse_tile") for path in gpu.paths())
    (top, *_) = gpu.table("tree", "--callers", "scale", "--weight", "gpu", gpu.traces)["paths"]
    assert top["calls"] == 11


@pytest.mark.parametrize(
    ("options", "count", "arrows"),
    [
        ([], 12, 12),
        (["--under", "backward"], 3, 3),
        (["--under", "reverse_tile"], 1, 1),
        (["--function", "backward"], 3, 0),
        (["--under", "replay_graph", "--depth", "1"], 6, 0),
        (["--min-duration", "1ns"], 12, 12),
    ],
)
def test_work_goes_with_its_launch(gpu, options, count, arrows):
    assert len(kernels(gpu, *options)) == count
    assert gpu.perfetto(KERNELS, ARROWS, options=options) == [[[count]], [[arrows]]]


def test_no_window_leaves_an_arrow_with_one_end(gpu):
    calls = gpu.table("replay", "--no-fold", gpu.traces)["calls"]
    launches = sorted(call["start_ns"] for call in calls if "Launch" in call["name"])
    seen = set()
    for ns in launches[::2]:
        for option in "--from", "--to":
            text = gpu.view(
                "--format", "chrome", "-o", "-", option, f"{ns + 1}ns", gpu.traces
            ).stdout
            ends = collections.Counter(
                event["id"] for event in json.loads(text)["traceEvents"] if event["ph"] in "sf"
            )
            assert set(ends.values()) <= {2}
            seen.add(len(ends))
    assert len(seen) > 3


def test_slowest_takes_every_name_with_or_without_callees(gpu):
    longest = collections.defaultdict(int)
    for kernel in kernels(gpu):
        longest[kernel["name"]] = max(longest[kernel["name"]], length([kernel]))
    assert len(longest) > 1
    for name, ns in longest.items():
        assert gpu.table("slowest", name, gpu.traces)["calls"][0]["duration_ns"] == ns
    for row in gpu.json("summary")["functions"]:
        assert gpu.table("slowest", row["name"], gpu.traces)["calls"]
    # Copies differ in length, and have nothing inside them to explain it.
    copies = sorted(length([copy]) for copy in kit.of_type(gpu.records(), "copy"))
    found = gpu.table("slowest", "copy device to *", gpu.traces)["calls"]
    assert found[0]["duration_ns"] == copies[-1] > copies[0]


def test_kernels_in_slowest_replay_diff_and_report(gpu):
    (tile,) = (kernel for kernel in kernels(gpu) if "reverse_tile" in kernel["name"])
    found = gpu.table("slowest", "reverse_tile", gpu.traces)["calls"]
    assert [call["duration_ns"] for call in found] == [length([tile])]
    assert found[0]["arguments"]["grid_y"] == 128
    lines = gpu.table("replay", "--under", "forward", gpu.traces)["calls"]
    assert [line["calls"] for line in lines if line["type"] == "kernel"] == [3]
    rows = gpu.table("diff", gpu.traces, gpu.traces)["functions"]
    assert sum(row["self_after_ns"] for row in rows if row["type"] == "kernel") == length(
        kernels(gpu)
    )
    gpu.view("report", "-o", "page.html", gpu.traces)
    page = (gpu.path / "page.html").read_text()
    data = json.loads(page.split('id="data">')[1].split("</script>")[0])
    assert {table["name"] for table in data["tables"]} >= {
        "kernels",
        "copies",
        "gaps",
        "allocations",
    }
    assert data["gpu_flame"][1] == sum(gpu.paths(weight="gpu").values())
