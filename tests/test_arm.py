"""The aarch64 runtime, cross-built and run under qemu. The native trace-view reads its traces."""

import base64
import re
import shutil
import time

import pytest

from harness import LONG, ROOT, TESTS, Lab, need_programs, unsanitized
from packages import arm_package
from test_cases import CASES, Case, check_timed_and_already_quiet, each_case
from test_model import by_function, model_paths

pytestmark = unsanitized
TARGET = "aarch64-linux-gnu"
COMPILERS = {
    "gcc": f"{TARGET}-gcc",
    "g++": f"{TARGET}-g++",
    "clang": f"/usr/bin/clang --target={TARGET}",
    "clang++": f"/usr/bin/clang++ --target={TARGET}",
}
SIGNED = "-O2 -mbranch-protection=standard"
BUILDS = [("gcc", SIGNED), ("clang", "-O2"), *[("gcc", "-O0"), ("clang", "-O0 -fPIC")] * LONG]

# qemu-user ignores MADV_WIPEONFORK, makes vfork a fork, cannot exec, and aborts when the child of a
# threaded process starts a thread. At level 3 there is no tick thread to bring that about.
NEED_A_KERNEL = ["exec_self", "fork_raw", "fork_threaded", "vfork_first", "vfork_spawn"]
ONLY_TIMED = ["daemon_moves_trace", "fork_children", "fork_in_handler"]


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    need_programs(f"{TARGET}-g++", "qemu-aarch64")
    lab = Lab(tmp_path_factory.mktemp("arm"))
    toolchain = ROOT / f"cmake/{TARGET}.cmake"
    lab.run("cmake", "-S", ROOT, "-B", ".", "--toolchain", toolchain, "-DCMAKE_C_FLAGS=-Werror")
    lab.run("cmake", "--build", ".", timeout=600)
    for name, command in COMPILERS.items():
        lab.write({f"cross/{name}": f'#!/bin/sh\nexec {command} "$@"\n'})
        (lab.path / "cross" / name).chmod(0o755)
    return lab.path


class ArmLab(Lab):
    """Its compilers are cross compilers, and ./prog runs under qemu with the CPU's counter."""

    def __init__(self, path, build):
        super().__init__(path)
        self.environment |= {
            "PATH": f"{build}/cross:{self.environment['PATH']}",
            "PKG_CONFIG_PATH": str(build / "lib/pkgconfig"),
            "QEMU_LD_PREFIX": f"/usr/{TARGET}",
            "QEMU_CPU": "max,pauth-impdef=on,sve=off",
        }

    def start(self, *command, **options):
        return super().start(*["qemu-aarch64"] * (command[0] == "./prog"), *command, **options)

    def settings(self, **settings):
        return super().settings(**{"clock": "counter", **settings})

    def build(self, source, *flags, cc="gcc"):
        driver = {"gcc": "g++", "clang": "clang++"}[cc] if source.endswith(".cpp") else cc
        words = ["-O2", "-g", "-pthread", "-finstrument-functions", *flags, *self.libs()]
        self.run(driver, TESTS / "programs" / source, *words, "-o", "prog")


@pytest.fixture
def lab(tmp_path, build):
    lab = ArmLab(tmp_path, build)
    yield lab
    shutil.rmtree(lab.traces, ignore_errors=True)


@each_case
@pytest.mark.parametrize(("cc", "flags"), BUILDS)
def test_awkward_program(lab, build, case, cc, flags):
    if case.name in NEED_A_KERNEL:
        pytest.skip("left to test_under_a_real_kernel")
    if case.name == "many_threads" and not LONG:
        pytest.skip("slow under qemu: set FNTRACE_LONG_TESTS=1")
    built = Case(lab, case, cc, flags)
    if case.name in ONLY_TIMED:
        built.build("-finstrument-functions", lab.libs())
        built.trace(level=3)
        built.check_paths()
    else:
        check_timed_and_already_quiet(built, build, "012" if LONG else "0")


@pytest.mark.parametrize(("cc", "flags"), [*BUILDS, ("clang", SIGNED)])
def test_paths_and_counts_match_the_model(lab, cc, flags):
    lab.build("model.cpp", *flags.split(), cc=cc)
    for seed in range(1, 5 if LONG else 3):
        expected = model_paths(lab.trace(seed, seed, 5000, level=3).stdout)
        paths = lab.paths()
        wrong = sorted((paths - expected) + (expected - paths), key=len)
        assert not wrong, (seed, len(wrong), [(p, paths[p], expected[p]) for p in wrong[:6]])
        lab.trace(seed, seed, 5000)
        assert lab.calls() == by_function(expected)


def test_both_clocks_agree_with_the_programs(lab):
    lab.write({"nap.c": "#include <unistd.h>\nint main(void) { return usleep(200000); }\n"})
    lab.build(str(lab.path / "nap.c"))
    for choice, name in ("counter", "arch_sys_counter"), ("monotonic", "monotonic"):
        start = time.monotonic_ns()
        lab.trace(clock=choice)
        assert 199e6 < lab.rows()["main"]["total_ns"] < time.monotonic_ns() - start
        assert lab.info()["processes"][0]["clock"] == name
    assert lab.rows()["main"]["file"] == str(lab.path / "nap.c")


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_no_frame_pointer_keeps_counts_and_plain_nesting(lab, cc):
    lab.build("small.c", "-fomit-frame-pointer", cc=cc)
    lab.trace(level=3)
    assert lab.paths() == {"main": 1, "main;step": 3, "main;step;leaf": 3}
    lab.build("model.cpp", "-fomit-frame-pointer", cc=cc)
    expected = by_function(model_paths(lab.trace(1, 2, 5000).stdout))
    assert lab.calls() == expected


def test_annotations_nest_with_calls(lab):
    source = """#include <fntrace.h>
        __attribute__((noinline)) void load(void) { FNTRACE_SCOPE("inner"); }
        int main(void) { for (int i = 0; i < 3; i++) { FNTRACE_SCOPE("outer"); load(); } }"""
    lab.write({"scopes.c": source})
    lab.build(str(lab.path / "scopes.c"), *lab.libs("--cflags"), *SIGNED.split())
    lab.trace(level=3)
    assert lab.paths()["main;outer;load;inner"] == 3


@pytest.mark.parametrize("page_bytes", [16384, 65536])
def test_large_pages(lab, page_bytes):
    """qemu then refuses a mapping at an offset that is not a whole page."""
    lab.environment["QEMU_PAGESIZE"] = str(page_bytes)
    lab.build("model.cpp")
    expected = model_paths(lab.trace(3, 4, 5000, level=3).stdout)
    assert lab.paths() == expected


class UnrunCase(Case):
    def run_untraced(self):
        return None


INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
for folder in {cases}/*; do
    cd $folder; mkdir out
    ./prog >out/plain.txt 2>/dev/null; echo $? >>out/plain.txt
    for level in 2 3; do
        export TRACE_LEVEL=$level TRACE_OUTPUT=out/$level/
        TRACE_FILTER=all ./prog >out/$level.txt 2>/dev/null
        echo $? >>out/$level.txt
    done
done
cd {cases}; echo BEGIN; tar cz */out | base64; echo END; poweroff -f
"""


def boot(lab, build):
    """Run the programs in `cases` under Debian's kernel, at the paths that they have here."""
    depends = lab.run("dpkg-deb", "-f", arm_package("linux-image-cloud-arm64"), "Depends").stdout
    lab.run("dpkg-deb", "-x", arm_package(depends.split()[0]), "kernel")
    lab.run("dpkg-deb", "-x", arm_package("busybox-static"), "root")
    root = lab.path / "root"
    lab.write({"root/init": INIT.format(cases=lab.path / "cases")})
    (root / "init").chmod(0o755)
    for name in "proc", "sys", "dev", "tmp":
        (root / name).mkdir()
    for folder in lab.path / "cases", build / "lib":
        shutil.copytree(folder, f"{root}{folder}", symlinks=True)
    lab.run("sh", "-c", f"mkdir root/lib && cp -a /usr/{TARGET}/lib/*.so.* root/lib")
    lab.run("sh", "-c", "cd root && find . | cpio -o -H newc >../initrd")
    [kernel] = lab.path.glob("kernel/boot/vmlinuz-*")
    machine = "-M virt -cpu max,pauth-impdef=on,sve=off -smp 2 -m 4G -nographic -nic none"
    console = lab.run(
        "qemu-system-aarch64",
        *machine.split(),
        "-no-reboot",
        "-kernel",
        kernel,
        "-initrd",
        "initrd",
        "-append",
        "console=ttyAMA0 loglevel=0 panic=-1",
        timeout=1800,
    ).stdout
    found = re.search(r"BEGIN\n(.*)\nEND", console, re.DOTALL)
    assert found, console[-2000:]
    (lab.path / "results").write_bytes(base64.b64decode(found[1]))
    lab.run("tar", "xf", "results", "-C", "cases")


def test_under_a_real_kernel(lab, build):
    """Its forks, signal frames, vDSO and clock source, on an emulated machine."""
    need_programs("qemu-system-aarch64", "cpio")
    cases = []
    for folder in CASES:
        if LONG or folder.name in [*NEED_A_KERNEL, *ONLY_TIMED, "signal_stacks"]:
            own = ArmLab(lab.path / "cases" / folder.name, build)
            own.path.mkdir(parents=True)
            cases.append(UnrunCase(own, folder, "gcc", SIGNED))
            cases[-1].build("-finstrument-functions", own.libs(*cases[-1].static))
    boot(lab, build)
    for case in cases:
        out = case.lab.path / "out"
        printed = {(out / f"{run}.txt").read_text() for run in ("plain", 2, 3)}
        assert len(printed) == 1 and printed.pop().split()[-1] == str(case.status), case.folder
        case.lab.traces = out / "3"
        case.check_paths()
        counts = case.fixed_counts()
        case.lab.traces = out / "2"
        assert case.fixed_counts() == counts, case.folder
        assert case.lab.info()["processes"][0]["clock"] == "arch_sys_counter"


@pytest.mark.parametrize(("cc", "flags"), [("gcc", "-O0"), ("clang", SIGNED)])
def test_hooks_are_patched_out_and_put_back(tmp_path, build, cc, flags):
    lab = ArmLab(tmp_path, build)
    options = ["-finstrument-functions", *flags.split(), "-DSTARTS", f"-I{build}/include"]
    libs = [f"-L{build}/lib", f"-Wl,-rpath,{build}/lib", "-lfntrace"]
    for own_hooks in lab.libs(), libs:
        lab.run(cc, *options, TESTS / "programs/patched.c", *own_hooks, "-o", "prog")
        counts = [int(word) for word in lab.trace("starts", filter=None).stdout.split()[1::2]]
        assert counts[0] and counts[2] and counts[1] == counts[3] == 0
        assert lab.paths()["main;record;loop;step;leaf"] == 10_000
