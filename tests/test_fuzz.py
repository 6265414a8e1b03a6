"""A short, seeded run of each fuzzer. FNTRACE_FUZZ_SECONDS makes it longer."""

import os
import shutil

import pytest

from cuda import kit
from harness import BUILD, ROOT, TESTS, need

SECONDS = int(os.environ.get("FNTRACE_FUZZ_SECONDS", "20"))
pytestmark = pytest.mark.skipif(
    not (BUILD / "fuzz").exists(), reason="needs a clang build with -DFNTRACE_SANITIZE=ON"
)


def fuzz(lab, name, *options):
    result = lab.run(
        BUILD / "fuzz" / name,
        "corpus",
        "-seed=1",
        f"-max_total_time={SECONDS}",
        "-timeout=10",
        *options,
        timeout=SECONDS + 120,
    )
    assert "DONE" in result.stderr


def test_settings(lab):
    (lab.path / "corpus").mkdir()
    for i, value in enumerate(["all,-memory,0x10", "1.5 GiB", "a::b(int):5ms", "%h/%p", "verbose"]):
        (lab.path / "corpus" / str(i)).write_text(value)
    fuzz(lab, "fuzz-settings")


def keep(lab, name):
    """Add the last trace to the corpus, as it was written and sealed."""
    (lab.path / "corpus").mkdir(exist_ok=True)
    shutil.copy(lab.file(), lab.path / "corpus" / name)
    lab.view("seal", lab.traces)
    shutil.copy(lab.file(), lab.path / "corpus" / f"{name}-sealed")


def fuzz_reader(lab):
    (lab.path / "prog").unlink()
    # The fuzzer merges some inputs with this one.
    shutil.copy(lab.file(), lab.path / "other")
    # With checksums off, msgpack may be told of an array too large to allocate, and must say no.
    lab.environment["ASAN_OPTIONS"] += ":allocator_may_return_null=1:max_allocation_size_mb=256"
    fuzz(lab, "fuzz-reader", "-close_fd_mask=3", "-malloc_limit_mb=1000000")


def test_reader_on_calls(lab):
    for case in "longjmp_loop", "coroutines", "death_sigkill", "thread_exit":
        lab.build(TESTS / "cases" / case / "main.c", "-s")
        lab.trace(
            status=None, env={"LD_LIBRARY_PATH": str(BUILD / "start-quiet"), "START_QUIET": "1"}
        )
        keep(lab, case)
    fuzz_reader(lab)


def test_reader_on_annotations(lab):
    lab.build(ROOT / "examples/training.c", "-s")
    lab.trace()
    keep(lab, "training")
    lab.build("job.c", "-s")
    lab.trace("with activities")
    keep(lab, "job")
    lab.build("annotated.c", "-s")
    for mode in "typed", "crossing", "asynchronous", "memory":
        lab.trace(mode)
        keep(lab, mode)
    fuzz_reader(lab)


def test_reader_on_device_work(lab):
    need(kit.NVCC and kit.real_cupti(), "nvcc and CUPTI")
    kit.build_standins(lab.path / "standins")
    kit.build_program("scenario.cu", lab.path / "prog", lab.environment, lab.path / "standins")
    lab.trace(level=3, env={"LD_LIBRARY_PATH": str(lab.path / "standins")})
    keep(lab, "scenario")
    fuzz_reader(lab)
