"""Hook calls that are patched out: with tracing off, until a start, and by choice while tracing."""

import pytest

from harness import LIBDIR, TESTS, need_programs, unsanitized

HOT = 2_000_000
# Both hooks of `leaf` and of `step`.
HOT_SITES = 4
PLUGIN = """
static volatile long total;
__attribute__((noinline)) static long work(long i) { return %s; }
void plugin_loop(long count) { for (long i = 0; i < count; i++) total += work(i); }
"""


def changes(done):
    return [(line.split()[0], int(line.split()[1])) for line in done.stdout.splitlines()]


def changed(done):
    [(_, count)] = changes(done)
    return count


@unsanitized
@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize(
    "flags", ["", "-O0", "-static", "-no-pie", "-fuse-ld=lld -Wl,--gc-sections"]
)
def test_hot_calls_go_with_tracing_off(lab, cc, flags):
    lab.build("patched.c", *flags.split(), cc=cc)
    done = lab.run("./prog", "long")
    assert HOT_SITES <= changed(done) <= HOT_SITES + 4 and not done.stderr
    assert changed(lab.run("./prog", "short")) == 0


@unsanitized
@pytest.mark.parametrize(
    "flags", ["", "-Wl,-z,lazy", "-fcf-protection -Wl,-z,ibtplt", "-fno-plt -O0"]
)
def test_calls_through_the_plt_and_the_got(lab, flags):
    libs = ["-L", LIBDIR, f"-Wl,-rpath,{LIBDIR}", "-lfntrace"]
    options = ["-O2", "-finstrument-functions", *flags.split()]
    lab.run("gcc", *options, TESTS / "programs/patched.c", *libs, "-o", "prog")
    assert changed(lab.run("./prog", "long")) >= HOT_SITES


def test_a_wrapper_of_the_hook_is_still_called(lab):
    lab.write(
        {
            "wrapped.c": """
            #include <stdio.h>
            void __real___cyg_profile_func_enter(void *, void *);
            static long entered;
            __attribute__((no_instrument_function, noipa))
            void __wrap___cyg_profile_func_enter(void *function, void *site)
            { entered++; __real___cyg_profile_func_enter(function, site); }
            __attribute__((noipa)) static int tiny(int i) { return i; }
            int main(void) { for (int i = 0; i < 3000000; i++) tiny(i); printf("%ld", entered); }
            """
        }
    )
    lab.build(lab.path / "wrapped.c", "-Wl,--wrap=__cyg_profile_func_enter")
    assert lab.run("./prog").stdout == "3000001"


def test_nothing_goes_unasked_while_tracing_or_when_told_not_to(lab):
    lab.build("patched.c")
    assert changed(lab.trace("long")) == 0 and lab.calls()["leaf"] == HOT
    assert changed(lab.trace("long", start="paused")) == 0
    for settings in {}, {"TRACE_FILTER": "bad"}, {"TRACE_FILTER": "none"}:
        done = lab.run("./prog", "long", env={"TRACE_PATCH": " Never\r", **settings})
        assert changed(done) == 0 and "TRACE_PATCH" not in done.stderr
    done = lab.run("./prog", "long", env={"TRACE_PATCH": "nevr"})
    assert changed(done) == 0 and "Accepted: auto, never" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "patch"),
    [
        ("kills", "auto"),
        ("kills", "insist"),
        ("kills long", "auto"),
        ("refuses", "auto"),
        ("refuses long", "insist"),
    ],
)
@pytest.mark.parametrize("flags", ["", "-static"])
def test_plain_hooks_serve_in_a_sandbox(lab, arguments, patch, flags):
    lab.build("patched.c", *flags.split())
    assert changed(lab.run("./prog", *arguments.split(), env={"TRACE_PATCH": patch})) == 0


def test_strict_seccomp_after_patching_has_begun(lab):
    lab.build("patched.c")
    assert lab.run("./prog", "strict").returncode == 0


def test_code_that_the_program_made_writable_stays_so(lab):
    lab.build("patched.c")
    assert changed(lab.run("./prog", "writable")) >= HOT_SITES


def test_no_page_stays_writable_and_a_debugger_works(lab):
    need_programs("gdb")
    lab.build("patched.c")
    steps = ["break rare", "run", "continue 5", "break leaf", "continue", "backtrace", "finish"]
    steps += ["info proc mappings", "delete", "continue"]
    out = lab.run("gdb", "-batch", *(f"-ex={step}" for step in steps), "--args", "./prog", "long")
    frames = [
        line.split(" in ")[-1].split()[0] for line in out.stdout.splitlines() if line[:1] == "#"
    ]
    assert frames[1:] == ["step", "loop", "main"] and "Value returned is $1 = 1" in out.stdout
    assert "r-xp" in out.stdout and "rwxp" not in out.stdout and "exited normally" in out.stdout
    assert int(out.stdout.split("\nend ")[1].split()[0]) >= HOT_SITES


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_a_start_puts_every_call_back(lab, cc):
    lab.build("patched.c", "-DSTARTS", cc=cc)
    done = lab.trace("starts", filter=None)
    assert [(when, count >= HOT_SITES) for when, count in changes(done)] == [
        ("off", True),
        ("on", False),
    ] * 2
    assert changes(done)[1] == changes(done)[3] == ("on", 0)
    paths = lab.paths()
    assert paths["main;record;loop;step;leaf"] == paths["main;record;loop;step"] == 10_000
    assert any("until the start" in note for note in lab.info()["notes"])
    assert not any(row["patched_out"] for row in lab.rows().values())


def test_starts_and_stops_among_running_threads(lab):
    lab.build("patched.c", "-DSTARTS")
    done = lab.trace("starts-threaded", filter=None)
    assert {count for when, count in changes(done) if when == "on"} == {0}
    assert all(count for when, count in changes(done) if when == "off")
    assert lab.paths()["main;record;loop;step;leaf"] == 20 * 5000


def test_a_stop_by_the_program_is_not_ended_from_outside(lab):
    lab.build("patched.c", "-DSTARTS")
    with lab.start("./prog", "starts-and-stays", env=lab.settings()) as process:
        while process.stdout.readline() != "stopped\n":
            assert process.poll() is None
        done = lab.view("control", "--resume", lab.file(), status=1)
    assert "fntrace_start" in done.stderr


def test_a_start_that_cannot_put_calls_back_says_so(lab):
    lab.build("patched.c", "-DSTARTS")
    lab.trace("starts-forbidden", filter=None)
    assert any("are too low" in note for note in lab.info()["notes"])


def test_a_start_after_patched_plugins_have_come_and_gone(lab):
    for name, body in ("a", "i + 1"), ("b", "i * i * i + (i >> 3) * 77"):
        lab.write({f"{name}.c": PLUGIN % body})
        lab.build(lab.path / f"{name}.c", "-shared", "-fPIC", output=f"{name}.so")
    lab.build("patched.c", "-DSTARTS")
    lab.trace("plugins", "./a.so", "./b.so", "./a.so", filter=None)
    assert lab.calls()["leaf"] == 10_000


def test_a_child_of_a_full_trace_has_its_hooks(lab):
    lab.build("patched.c")
    assert changed(lab.trace("forks", level=3, max_size="64K")) == 0


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_quiet_functions_go_by_choice_and_every_view_says_so(lab, cc):
    lab.build("patched.c", cc=cc)
    assert changed(lab.trace("long", patch="quiet")) == HOT_SITES
    rows = lab.rows()
    assert rows["leaf"]["patched_out"] and 1000 <= rows["leaf"]["calls"] < HOT / 10
    assert not rows["rare"]["patched_out"] and not rows["loop"]["patched_out"]
    assert lab.paths()["main;rare"] == lab.paths()["main;loop"] == 10
    for view in (
        ["summary"],
        ["tree"],
        ["replay"],
        ["info"],
        ["slowest", "loop"],
        ["diff", lab.traces],
        ["convert", "-o", "out"],
        ["export", "-o", "out"],
        ["report", "-o", "out"],
    ):
        done = lab.view(*view, lab.traces)
        assert "are too low" in done.stdout + done.stderr, view


def test_functions_that_a_rule_leaves_out_go_by_choice(lab):
    lab.build("patched.c")
    assert changed(lab.trace("long", patch="quiet", level=3, rules="skip leaf")) == 2
    assert lab.calls()["step"] == HOT and "leaf" not in lab.calls()
    # They are left out by their place, and might be wanted at another.
    assert changed(lab.trace("long", patch="quiet", rules="skip tree loop")) == 0


def test_a_forked_child_says_so_too(lab):
    lab.build("patched.c")
    lab.trace("forks", patch="quiet")
    notes = [note for note in lab.info()["notes"] if "are too low" in note]
    assert len(notes) == 2
