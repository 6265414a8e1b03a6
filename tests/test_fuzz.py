"""A short, seeded run of each fuzzer. FNTRACE_FUZZ_SECONDS makes it longer."""

import os
import shutil

import pytest

from harness import BUILD, TESTS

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


def test_reader(lab):
    corpus = lab.path / "corpus"
    corpus.mkdir()
    for case in "longjmp_loop", "coroutines", "death_sigkill", "thread_exit":
        lab.build(TESTS / "cases" / case / "main.c", "-s")
        lab.trace(
            status=None, env={"LD_LIBRARY_PATH": str(BUILD / "start-quiet"), "START_QUIET": "1"}
        )
        shutil.copy(lab.file(), corpus / case)
        lab.view("seal", lab.traces)
        shutil.copy(lab.file(), corpus / f"{case}-sealed")
    lab.build("job.c", "-s")
    lab.trace("with activities")
    lab.view("seal", lab.traces)
    shutil.copy(lab.file(), corpus / "job")
    (lab.path / "prog").unlink()
    # With checksums off, msgpack may be told of an array too large to allocate, and must say no.
    lab.environment["ASAN_OPTIONS"] += ":allocator_may_return_null=1:max_allocation_size_mb=256"
    fuzz(lab, "fuzz-reader", "-close_fd_mask=3", "-max_len=32768", "-malloc_limit_mb=1000000")
