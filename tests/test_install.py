"""Each way of getting fntrace, used from outside the checkout, and what comes with it."""

import re
import shutil

import pytest

from harness import BUILD, CXX, LIBDIR, PREFIX, ROOT, TESTS, need_programs, unsanitized

pytestmark = unsanitized
SMALL = {"main": 1, "step": 3, "leaf": 3}
USER = TESTS / "projects/cmake-user"
TOOLS = ["trace-cc", "trace-c++", "trace-fortran", "trace-run", "trace-view"]


def check_main_job(lab, prefix):
    """Build, trace and view with nothing but what is under `prefix`."""
    lab.environment["PATH"] = f"{prefix}/bin:/usr/bin:/bin"
    shutil.copy(TESTS / "programs/small.c", lab.path / "prog.c")
    lab.run("make", "prog", env={"CC": "trace-cc"})
    assert f"{prefix}/lib" in lab.run("ldd", "prog").stdout
    lab.trace()
    assert lab.calls() == SMALL
    lab.run("trace-run", "-o", "sealed/", "./prog")
    assert lab.info("sealed")["processes"][0]["sealed"]
    assert "(7 slices)" in lab.view("sealed").stderr


def build_user(lab, *options, cc="gcc"):
    shutil.copytree(USER, lab.path / "user")
    configured = lab.run(
        "cmake", "-S", "user", "-B", "b", *options, env={"CC": cc, "CXX": CXX[cc]}, timeout=300
    )
    lab.run("cmake", "--build", "b", timeout=600)
    return configured


def calls_of(lab, program):
    lab.trace(program=program)
    return lab.calls()


def test_any_prefix_can_be_moved(lab):
    lab.run("cmake", "--install", BUILD, "--prefix", lab.path / "first")
    moved = (lab.path / "first").rename(lab.path / "second place")
    for path in [*moved.rglob("*.cmake"), *moved.rglob("*.pc")]:
        assert not re.search(f"{ROOT}|{BUILD}|{lab.path}", path.read_text())
    check_main_job(lab, moved)
    build_user(lab, f"-DCMAKE_PREFIX_PATH={moved}")
    assert calls_of(lab, "b/prog") == {"main": 1, "work": 3}


def test_tarball(lab):
    lab.run("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "TGZ", "-B", lab.path)
    [archive] = lab.path.glob("fntrace-*.tar.gz")
    lab.run("tar", "xf", archive)
    prefix = lab.path / archive.name.removesuffix(".tar.gz")
    assert (prefix / "share/doc/fntrace/NOTICE").exists()
    check_main_job(lab, prefix)


def test_deb(lab):
    """test_bare_debian.py installs one for real."""
    need_programs("dpkg-shlibdeps", "file")
    lab.run("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "DEB", "-B", lab.path)
    [package] = lab.path.glob("fntrace_*.deb")
    depends = lab.run("dpkg-deb", "--field", package, "Depends").stdout
    assert all(name in depends for name in ("libc6", "libdw1", "libglib2.0-0", "libzstd1"))
    lab.run("dpkg-deb", "--extract", package, "root")
    check_main_job(lab, lab.path / "root/usr")


@pytest.mark.parametrize("cc", CXX)
def test_cmake_function_instruments_what_it_is_told_to(lab, cc):
    said = build_user(lab, f"-DCMAKE_PREFIX_PATH={PREFIX}", "-DCMAKE_CXX_FLAGS=-O2", cc=cc).stderr
    assert ("cannot exclude functions" in said) == (cc == "clang")
    library = {"work": 3, "chatter": 3} if cc == "clang" else {"work": 3}
    assert calls_of(lab, "b/prog") == {"main": 1, **library}
    assert calls_of(lab, "b/plain-main") == library
    assert calls_of(lab, "b/alone") == {"main": 1, "work": 3, "chatter": 3, "noise": 3}
    assert "__cyg_profile" not in lab.run("nm", "b/untraced").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"), [("absent", "no target absent"), ("prog EXCLUDE x", "EXCLUDE_FILES")]
)
def test_cmake_function_names_a_mistake(lab, arguments, cause):
    lab.write(
        {
            "CMakeLists.txt": "cmake_minimum_required(VERSION 3.10)\nproject(p NONE)\n"
            f"find_package(fntrace REQUIRED)\nadd_executable(prog)\nfntrace_instrument({arguments})"
        }
    )
    assert cause in lab.run("cmake", "-B", "b", f"-DCMAKE_PREFIX_PATH={PREFIX}", status=1).stderr


def test_fetch_content_from_a_git_url(lab):
    need_programs("git")
    origin = lab.path / "origin"
    shutil.copytree(ROOT, origin, ignore=shutil.ignore_patterns("build", "build-*", ".*"))
    git = ["git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@invalid"]
    for words in ["init", "-b", "main"], ["add", "."], ["commit", "-m", "test"]:
        lab.run(*git, *words)
    build_user(lab, f"-DFNTRACE_URL=file://{origin}")
    lab.run("cmake", "--build", "b", "--target", "timeline")
    assert (lab.path / "b/prog.pftrace").stat().st_size
    assert lab.calls("b/traces") == {"main": 1, "work": 3}
    # It leaves the user's build type and tests alone.
    assert "CMAKE_BUILD_TYPE:STRING=\n" in (lab.path / "b/CMakeCache.txt").read_text()
    assert "Total Tests: 0" in lab.run("ctest", "--test-dir", "b", "-N").stdout


def test_soname_and_symbol_versions(lab):
    assert re.search(
        r"SONAME\s+libfntrace\.so\.1\n", lab.run("objdump", "-p", LIBDIR / "libfntrace.so").stdout
    )
    names = lab.run("nm", "-D", "--defined-only", "-j", LIBDIR / "libfntrace.so").stdout.split()
    own = [name for name in names if name.startswith("fntrace_")]
    assert own and [name for name in own if "@FNTRACE_" not in name] == []


def test_one_version_everywhere(lab):
    version = lab.run("pkg-config", "--modversion", "fntrace").stdout.strip()
    for tool in TOOLS:
        option = "--version" if tool in ("trace-run", "trace-view") else "--trace-version"
        assert lab.run(tool, option).stdout == f"{tool} {version}\n"
    assert f"## {version}" in (ROOT / "CHANGELOG.md").read_text()


def test_copyleft_code_is_loaded_or_may_be_linked(lab):
    """Of libiberty, only the C++ demangler has permission to be linked into anything."""
    [archive] = re.findall(r"IBERTY_LIBRARY:FILEPATH=(.*)", (BUILD / "CMakeCache.txt").read_text())
    listing = lab.run("nm", "-A", "-g", "--defined-only", archive).stdout
    members = {name: member for member, name in re.findall(r":(\S+\.o):\w+ \w (\w+)", listing)}
    linked = lab.run("nm", "--defined-only", "-j", PREFIX / "bin/trace-view").stdout.split()
    assert {members[name] for name in linked if name in members} == {"cp-demangle.o"}
    loaded = lab.run("objdump", "-p", PREFIX / "bin/trace-view").stdout
    assert re.search(r"NEEDED\s+libdw\.so", loaded) and re.search(r"NEEDED\s+libglib", loaded)


def view_commands(lab):
    commands = re.findall(r"^  ([a-z-]+) {2,}[A-Z]", lab.view("--help").stdout, re.MULTILINE)
    assert {"convert", "summary", "seal"} <= set(commands)
    return commands


def test_man_pages_have_every_command_and_option(lab):
    need_programs("man")
    for words in [[tool] for tool in TOOLS] + [["trace-view", c] for c in view_commands(lab)]:
        page = lab.run(
            "man", "--warnings", "-M", PREFIX / "share/man", *words, env={"MANWIDTH": "1000"}
        )
        assert page.stderr == "" and re.search(r"NAME.*SYNOPSIS.*EXAMPLES", page.stdout, re.DOTALL)
        listing = lab.run(*words, "--help-all" if words[1:] else "--help").stdout
        for option in re.findall(r"--(?!help)[a-z-]+", listing):
            assert option in page.stdout


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("trace-view summ", ["summary"]),
        ("trace-view summary --so", ["--sort="]),
        ("trace-view summary --thr", ["--thread="]),
        ("trace-view --max-sl", ["--max-slices="]),
        ("trace-view seal --max-sl", []),
        ("trace-run --filt", ["--filter="]),
        ("trace-run --sil", ["--silent"]),
        ("trace-run -- trace-vi", ["trace-view"]),
        ("trace-run -- ./prog --filt", []),
    ],
)
def test_completion(lab, line, offered):
    script = """source "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        $(complete -p "$1" | grep -o '_fntrace[a-z_]*') "$1" "${@: -1}" "${@: -2:1}"
        echo "${COMPREPLY[@]}" """
    file = PREFIX / "share/bash-completion/completions" / line.split()[0]
    assert sorted(set(lab.run("bash", "-c", script, file, *line.split()).stdout.split())) == offered
