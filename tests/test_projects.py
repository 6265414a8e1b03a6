"""Other people's projects, built unchanged by their own build systems. Their tests pass traced."""

import re
from pathlib import Path

import pytest

from harness import CXX, LONG, need, need_programs, unsanitized
from packages import source_archive

pytestmark = unsanitized
GOOGLETEST = Path("/usr/src/googletest")
MINUTES = 60


def compilers(usual):
    """One compiler each keeps CI short; FNTRACE_LONG_TESTS=1 takes both."""
    return pytest.mark.parametrize("cc", CXX if LONG else [usual])


def prepare(lab, cc, package=None):
    lab.environment |= {"CC": "trace-cc", "CXX": "trace-c++", "TRACE_CC": cc, "TRACE_CXX": CXX[cc]}
    if package:
        lab.run("tar", "--strip-components=1", "-xf", source_archive(package))


def run(lab, *command, **options):
    return lab.run(*command, timeout=60 * MINUTES, **options)


def check_own_tests(lab, command, verdicts):
    """The verdicts, found by this pattern, are the same with recording on. Returns the calls."""
    plain = sorted(re.findall(verdicts, run(lab, *command).stdout))
    assert plain and not lab.traces.exists()
    # Some compare all that a program prints.
    traced = run(lab, *command, env=lab.settings(silent=1))
    assert sorted(re.findall(verdicts, traced.stdout)) == plain
    summary = lab.view("summary", "--all", "--format", "csv", lab.traces, timeout=10 * MINUTES)
    return len(plain), summary.stdout


def calls_in(summary, name):
    return sum(map(int, re.findall(rf'^"{re.escape(name)}(?:\(.*?)?",(\d+),', summary, re.M)))


@compilers("gcc")
def test_pcre2_with_autotools(lab, cc):
    prepare(lab, cc, "pcre2")
    run(lab, "./configure", "--enable-jit", "CFLAGS=-O2 -g" if LONG else "CFLAGS=-O0")
    run(lab, "make")
    # RunGrepTest is left out: pcre2grep flushes after it forks, and so races with its child.
    command = ["make", "check", "TESTS=RunTest pcre2_jit_test pcre2posix_test"]
    passed, summary = check_own_tests(lab, command, r"(?m)^PASS: .*")
    assert passed == 3 and calls_in(summary, "pcre2_compile_8") > 5000
    assert "__cyg_profile_func_enter" in lab.run("nm", ".libs/libpcre2-8.a").stdout
    assert "libpcre2-8.so" in summary


@compilers("clang")
def test_jsoncpp_with_meson(lab, cc):
    need_programs("meson", "ninja")
    prepare(lab, cc, "libjsoncpp")
    run(lab, "meson", "setup", "b", "--buildtype=release" if LONG else "--buildtype=debug")
    run(lab, "ninja", "-C", "b", "-j1")
    passed, summary = check_own_tests(lab, ["meson", "test", "-C", "b"], r"(\w+) +OK ")
    assert passed == 3 and calls_in(summary, "Json::OurReader::parse") > 100


@compilers("clang")
def test_zlib_with_its_own_configure_and_make(lab, cc):
    prepare(lab, cc, "zlib")
    wrapped = run(lab, "./configure").stdout
    assert wrapped == run(lab, "./configure", env={"CC": cc}).stdout.replace(f" {cc}", " trace-cc")
    run(lab, "./configure")
    run(lab, "make")
    passed, summary = check_own_tests(lab, ["make", "test"], r"\*\*\* zlib.* test OK")
    assert passed == 3 and calls_in(summary, "deflate") > 100


@compilers("gcc")
def test_googletest_with_cmake(lab, cc):
    need(GOOGLETEST.exists(), "the googletest package")
    prepare(lab, cc)
    run(lab, "cmake", "-S", GOOGLETEST, "-B", "b", "-Dgtest_build_tests=ON", "-DBUILD_GMOCK=OFF")
    # Its tests of death, exceptions and threads, out of some sixty programs.
    chosen = ["gtest_unittest", "googletest-death-test-test", "googletest-port-test"]
    chosen += ["gtest_stress_test", "gtest_throw_on_failure_ex_test"]
    run(lab, "cmake", "--build", "b", *([] if LONG else ["--target", *chosen]))
    command = ["ctest", "--test-dir", "b", *([] if LONG else ["-R", f"^({'|'.join(chosen)})$"])]
    passed, summary = check_own_tests(lab, command, r"(\S+) \.+ +Passed")
    assert passed >= len(chosen) and calls_in(summary, "testing::Test::Run") > 500
