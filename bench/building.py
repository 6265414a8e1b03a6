"""What the wrappers add to a compile, and what naming the calls of a large binary costs."""

import json
import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path

UNITS = 200
FUNCTIONS_PER_UNIT = 500
COMPILES_PER_RUN = 10

UNIT_HEAD = """#include <map>
#include <string>
#include <vector>
namespace unit000 {
using Index = std::map<std::string, std::vector<int>>;
"""
FUNCTION = """__attribute__((noinline)) long update_{n}(const Index &index, const std::string &key)
{{
    long total = {n};
    for (char letter : key)
        total = total * 31 + letter;
    if (index.size() > {n})
        total -= index.size();
    return total;
}}
"""
UNIT_TAIL = """volatile long sink;
__attribute__((constructor, no_instrument_function)) static void call_all()
{{
    Index index;
    std::string key;
{calls}
}}
}}
"""


def seconds(*command: str | Path, **variables: str) -> float:
    environment = {**os.environ, **variables}
    start = time.perf_counter()
    subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def wrapper_ms(folder: Path, compiler: str, runs: int) -> float:
    """The median of the differences between pairs of compiles of an empty file."""
    source = folder / "empty.c"
    source.touch()
    words: list[str | Path] = ["-O2", "-c", source, "-o", folder / "empty.o"]
    return 1e3 * statistics.median(
        seconds("trace-cc", *words, TRACE_CC=compiler) - seconds(compiler, *words)
        for _ in range(runs * COMPILES_PER_RUN)
    )


def build_large(folder: Path, *flags: str) -> Path:
    """Compile one C++ unit with full debug information, and link renamed copies of it."""
    numbers = range(FUNCTIONS_PER_UNIT)
    source, first = folder / "unit000.cpp", folder / "unit000.o"
    calls = "\n".join(f"    sink = update_{n}(index, key);" for n in numbers)
    functions = "".join(FUNCTION.format(n=n) for n in numbers)
    source.write_text(UNIT_HEAD + functions + UNIT_TAIL.format(calls=calls))
    seconds("trace-c++", "-O2", "-g", "-c", source, "-o", first, TRACE_CXX="g++")
    code = first.read_bytes()
    objects = [folder / f"unit{n:03}.o" for n in range(UNITS)]
    for path in objects:
        path.write_bytes(code.replace(b"unit000", path.stem.encode()))
    main, program = folder / "main.cpp", folder / "large"
    main.write_text("int main() {}\n")
    seconds("trace-c++", "-g", "-fuse-ld=lld", *flags, main, *objects, "-o", program)
    for path in objects:
        path.unlink()
    return program


def name_calls(program: Path, runs: int) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak MB of a whole `summary`, with no names in the cache."""
    traces, cache, report = (program.with_name(name) for name in ("named", "cache", "report"))
    seconds(program, TRACE_FILTER="all", TRACE_OUTPUT=f"{traces}/", TRACE_SILENT="1")
    results = []
    for _ in range(runs):
        shutil.rmtree(cache, ignore_errors=True)
        timed: list[str | Path] = ["/usr/bin/time", "-f%U %S %M", "-o", report]
        wall = seconds(*timed, "trace-view", "summary", traces, XDG_CACHE_HOME=str(cache))
        user, system, peak_kb = map(float, report.read_text().split())
        results.append((wall, user + system, peak_kb / 1024))

    listing = subprocess.check_output(
        ["trace-view", "summary", "--format", "json", traces],
        env={**os.environ, "XDG_CACHE_HOME": str(cache)},
    )
    named = [row for row in json.loads(listing)["functions"] if "::update_" in row["name"]]
    assert len(named) == UNITS * FUNCTIONS_PER_UNIT
    assert all(row["file"].endswith(f"{row['name'][:7]}.cpp") for row in named)
    return min(results)


def figures(folder: Path, runs: int) -> dict[str, list[str]]:
    rows = {
        f"`trace-cc` adds to a compile with {compiler}": [
            f"{wrapper_ms(folder, compiler, runs):.1f} ms"
        ]
        for compiler in ("gcc", "clang")
    }
    program = build_large(folder)
    wall, _, peak_mb = name_calls(program, runs)
    label = f"{UNITS * FUNCTIONS_PER_UNIT:,} C++ functions in {program.stat().st_size >> 20} MB"
    rows[f"first `summary` of {label}, all called"] = [f"{wall:.2f} s, {peak_mb:.0f} MB"]
    return rows
