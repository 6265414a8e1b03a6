"""trace-c++ as nvcc's host compiler. The programs run without a GPU: their CUDA calls just fail."""

import shutil

import pytest

from harness import PREFIX, TESTS, need, unsanitized

pytestmark = unsanitized
SOURCE = TESTS / "programs/launches.cu"
NVCC = shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
# nvcc gives each kernel a host function of the same name, and nothing tells it from the user's.
OWN = {"main": 1, "forward": 3, "void scale<float>": 3, "clear": 3, "a range": 3}


@pytest.fixture(autouse=True)
def needs_nvcc():
    need(NVCC, "nvcc")


@pytest.mark.parametrize("flags", ["-O0", "-O2 -g -rdc=true"])
def test_ccbin_traces_only_the_programs_own_functions(lab, flags):
    assert lab.run(NVCC, "-ccbin", "trace-c++", *flags.split(), SOURCE, "-o", "prog").stderr == ""
    lab.trace()
    assert lab.calls() == OWN


def test_clang_as_the_host_compiler(lab):
    lab.run(
        NVCC,
        "-ccbin",
        "trace-c++",
        "-O2",
        "-std=c++17",
        SOURCE,
        "-o",
        "prog",
        env={"TRACE_CXX": "clang++"},
    )
    lab.trace(level=3)
    assert lab.paths()["main;forward"] == 3


@pytest.mark.parametrize("way", ["host compiler", "function"])
def test_cmake(lab, way):
    lines = [
        "cmake_minimum_required(VERSION 3.20)",
        "project(p CXX CUDA)",
        f"add_executable(prog {SOURCE})",
    ]
    options = [f"-DCMAKE_CUDA_COMPILER={NVCC}", "-DCMAKE_CUDA_ARCHITECTURES=75"]
    if way == "function":
        lines += ["find_package(fntrace REQUIRED)", "fntrace_instrument(prog)"]
        options += [f"-DCMAKE_PREFIX_PATH={PREFIX}"]
    else:
        options += ["-DCMAKE_CUDA_HOST_COMPILER=trace-c++"]
    lab.write({"CMakeLists.txt": "\n".join(lines)})
    lab.run("cmake", "-B", "b", *options)
    lab.run("cmake", "--build", "b")
    lab.trace(program="b/prog")
    assert lab.calls() == OWN
