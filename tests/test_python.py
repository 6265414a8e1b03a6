"""An instrumented extension inside an unmodified Python."""

import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from harness import TESTS, need

HEADERS = Path(sysconfig.get_path("include"))
POOL = """
import multiprocessing, sys

def job(count):
    import extension
    return extension.work(count)

if __name__ == "__main__":
    total = job(5000) if sys.argv[2] == "parent too" else 0
    # Leaving the block kills the workers, in the middle of their recording.
    with multiprocessing.get_context(sys.argv[1]).Pool(3, maxtasksperchild=2) as pool:
        print(total + sum(pool.map(job, [5000] * 5, chunksize=1)))
"""


@pytest.fixture(autouse=True)
def needs_headers():
    need((HEADERS / "Python.h").exists(), "python3-dev")


def build(lab):
    lab.build("extension.c", "-shared", "-fPIC", f"-I{HEADERS}", output="extension.so")


def python(lab, launcher, *arguments):
    if launcher == "trace-run":
        return lab.run("trace-run", "-o", "traces/", sys.executable, *arguments)
    return lab.run(sys.executable, *arguments, env=lab.settings())


each_launcher = pytest.mark.parametrize("launcher", ["trace-run", "TRACE_FILTER"])


@each_launcher
def test_built_by_setuptools_and_called_from_threads(lab, launcher):
    shutil.copy(TESTS / "programs/extension.c", lab.path)
    setup = "from setuptools import *; setup(ext_modules=[Extension('extension', ['extension.c'])])"
    lab.run(sys.executable, "-c", setup, "build_ext", "--inplace", env={"CC": "trace-cc"})
    script = (
        "import extension, concurrent.futures as f\n"
        "print(sum(f.ThreadPoolExecutor(3).map(extension.work, [3] * 10)))"
    )
    assert python(lab, launcher, "-c", script).stdout == "140\n"
    calls = lab.calls()
    assert (calls["work"], calls["square"], calls["PyInit_extension"]) == (10, 30, 1)


@each_launcher
@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize("users", ["parent too", "workers only"])
def test_multiprocessing_is_one_run(lab, launcher, method, users):
    build(lab)
    lab.write({"pool.py": POOL})
    jobs = 6 if users == "parent too" else 5
    # The second run must not add to the first.
    for _ in range(2):
        printed = python(lab, launcher, "pool.py", method, users).stdout
        assert int(printed) == jobs * sum(i * i for i in range(5001))
        calls = lab.calls()
        assert (calls["work"], calls["square"]) == (jobs, jobs * 5000)


def test_a_python_that_only_starts_runs_does_not_join_them(lab):
    build(lab)
    script = (
        "import os, subprocess, sys\n"
        "os.environ.update(TRACE_FILTER='all', TRACE_OUTPUT='traces/')\n"
        "for n in 2, 3:\n"
        "    subprocess.run([sys.executable, '-c', f'import extension as e; e.work({n})'])"
    )
    lab.run(sys.executable, "-c", script)
    assert lab.calls()["square"] == 3
