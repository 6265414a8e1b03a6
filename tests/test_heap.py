"""`trace-run --heap` over allocators that are not libc's. test_annotations.py has the tables."""

import ctypes.util
import re

import pytest

from harness import CXX, TESTS, need

SANITIZERS = ["address", "thread", "leak", "undefined"]
CHURNED = (12_000, 4000 * 5120, 0)


def run(lab, *arguments, **options):
    return lab.run("trace-run", "--heap", "-o", "traces/", "./prog", *arguments, **options)


def allocated_in(lab, site):
    rows = lab.table("summary", "--by", "allocation", lab.traces)["allocations"]
    return [(r["count"], r["bytes"], r["never_freed"]) for r in rows if r["site"] == site]


@pytest.mark.parametrize(
    ("cc", "flags"),
    [
        *((cc, f"-fsanitize={name}") for cc in CXX for name in SANITIZERS),
        ("gcc", "-fsanitize=address,undefined"),
        ("gcc", "-fno-pie -no-pie"),
        ("clang", "-fsanitize=memory"),
    ],
)
def test_each_allocation_is_recorded_once(lab, cc, flags):
    lab.build("allocates.c", "-fno-builtin", *flags.split(), cc=cc)
    done = run(lab)
    assert done.stdout == "done\n" and "Sanitizer" not in done.stderr
    if flags == "-fsanitize=leak":
        # Whether realloc calls the hooks depends on LSan's version.
        assert allocated_in(lab, "churn")[0][:2] in (CHURNED[:2], (8000, 4000 * 120))
    else:
        assert allocated_in(lab, "churn") == [CHURNED]


@pytest.mark.parametrize("cc", CXX)
@pytest.mark.parametrize("sanitizer", ["address", "leak"])
def test_a_leak_is_reported_as_without_it(lab, cc, sanitizer):
    lab.build("allocates.c", f"-fsanitize={sanitizer}", cc=cc)
    plain = lab.run("./prog", "leak", status=None)
    traced = run(lab, "leak", status=plain.returncode)
    assert plain.returncode and "libfntrace-heap" not in traced.stderr
    assert re.search(r"leak of \d+ byte.*\n.*#0 .*\n.*#1 ", traced.stderr)
    sizes = re.findall(r"leak of (\d+) byte", traced.stderr)
    assert sizes and all(int(size) % 77 == 0 for size in sizes)
    assert allocated_in(lab, "forget") == [(10, 770, 10)]


@pytest.mark.parametrize("name", ["jemalloc", "tcmalloc_minimal"])
@pytest.mark.parametrize("is_linked", [False, True])
def test_another_allocator(lab, name, is_linked):
    need(library := ctypes.util.find_library(name), f"lib{name}")
    lab.build("allocates.c", "-fno-builtin", *[f"-l:{library}"] * is_linked)
    assert run(lab, env={} if is_linked else {"LD_PRELOAD": library}).stdout == "done\n"
    assert allocated_in(lab, "churn") == [CHURNED]


@pytest.mark.parametrize(
    "words",
    [[TESTS / "cases/own_malloc/main.c"], ["allocates.c", "-fsanitize=address", "-static-libasan"]],
)
def test_an_allocator_in_the_program_is_reported(lab, words):
    lab.build(*words, "-fno-builtin")
    assert "its own malloc" in run(lab).stderr
    assert "its own malloc" in lab.view("summary", "--by", "allocation", lab.traces).stderr


def test_taking_the_address_of_malloc_is_not_having_one(lab):
    source = "#include <stdlib.h>\nvoid *(*volatile f)(size_t); int main() { f = malloc; f(9); }"
    lab.write({"address.c": source})
    lab.build(lab.path / "address.c", "-fno-pie", "-no-pie")
    assert "its own malloc" not in run(lab).stderr
    assert allocated_in(lab, "main") == [(1, 9, 1)]
