"""The awkward programs behave as they do untraced, and their call trees are right."""

import pytest

from harness import BUILD, CXX, LIBDIR, OWN_SLICES, TESTS

CASES = sorted(path.parent for path in TESTS.glob("cases/*/expect"))
each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
each_compiler = pytest.mark.parametrize("cc", CXX)


class Case:
    def __init__(self, lab, folder, cc, optimisation):
        self.lab, self.folder, self.cc, self.flags = lab, folder, cc, f"{optimisation} -g"
        (_, status), *self.rules = map(str.split, (folder / "expect").read_text().splitlines())
        self.status = int(status)
        self.static = ["--static"] if (folder / "static").exists() else []
        self.build()
        self.stdout = self.run_untraced()

    def run_untraced(self):
        return self.lab.run("./prog", status=self.status).stdout

    def build(self, flags="", libs=(), **variables):
        self.lab.run("rm", "-rf", "plugins", "spool")
        self.lab.run(
            "sh",
            self.folder / "build",
            env={
                "SRC": str(self.folder),
                "CC": self.cc,
                "PLAIN_CC": self.cc,
                "CXX": CXX[self.cc],
                "CFLAGS": f"{self.flags} {flags}",
                "LIBS": " ".join(libs),
                **variables,
            },
        )

    def trace(self, **options):
        assert self.lab.trace(status=self.status, **options).stdout == self.stdout

    def check_paths(self, leaves=None):
        paths = self.lab.paths()
        for wanted, pattern in self.rules:
            if leaves is None or pattern.rpartition(";")[2] in leaves:
                got = sum(
                    count
                    for path, count in paths.items()
                    if path == pattern
                    or (pattern.startswith("*;") and f";{path}".endswith(pattern[1:]))
                )
                least = int(wanted.rstrip("+"))
                assert got >= least if wanted.endswith("+") else got == least, (pattern, paths)
        return paths

    def fixed_counts(self):
        """The calls of the functions whose count is the same in every run."""
        leaves = [(wanted, pattern.rpartition(";")[2]) for wanted, pattern in self.rules]
        varying = {leaf for wanted, leaf in leaves if wanted.endswith("+")}
        calls = self.lab.calls()
        return {leaf: calls[leaf] for _, leaf in leaves if leaf not in varying}

    def check_both_levels(self):
        self.trace(level=3)
        paths, counts = self.check_paths(), self.fixed_counts()
        self.trace()
        assert self.fixed_counts() == counts
        return paths, counts


def check_timed_and_already_quiet(case, build, seeds="012"):
    lab = case.lab
    case.build("-finstrument-functions", lab.libs(*case.static))
    paths, counts = case.check_both_levels()

    folder = build / "start-quiet"
    if case.static:
        case.build(
            "-finstrument-functions",
            [f"-L{folder}", "-Wl,--wrap=table_add,-u,__wrap_table_add", *lab.libs("--static")],
        )
    for seed in seeds:
        case.trace(env={"LD_LIBRARY_PATH": str(folder), "START_QUIET": seed})
        assert case.fixed_counts() == counts
        rows = lab.rows()
        if seed == "0" and case.folder.name != "runtime_copies":
            assert any(row["estimated"] for row in rows.values())
        # Paths are exact for timed functions. Those of quiet ones are estimates, but real paths.
        seen = case.check_paths({name for name, row in rows.items() if not row["estimated"]})
        if not any(pattern.startswith("*;") for _, pattern in case.rules):
            assert {path for path in seen if not path.startswith("[...];")} <= set(paths)


@each_case
@each_compiler
@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
def test_pkg_config_and_already_quiet(lab, case, cc, optimisation):
    check_timed_and_already_quiet(Case(lab, case, cc, optimisation), BUILD)


@each_case
@each_compiler
def test_trace_cc(lab, case, cc):
    case = Case(lab, case, cc, "-O2")
    # One case uses the plain compiler for some parts, and goes by LIBS to tell a traced build.
    plain = case.folder.name == "runtime_copies"
    case.build(
        "-finstrument-functions" if plain else "",
        ["-lm"],
        CC="trace-cc",
        CXX="trace-c++",
        TRACE_CC=cc,
        TRACE_CXX=CXX[cc],
    )
    case.check_both_levels()
    lab.view("seal", lab.traces)
    lab.view("convert", "-o", "/dev/null", lab.traces)


@each_case
def test_bare_link_flag(lab, case):
    """With -lfntrace alone the hooks are the library's own, found by their symbol version."""
    case = Case(lab, case, "clang", "-O2")
    libs = (
        lab.libs("--static")
        if case.static
        else [f"-L{LIBDIR}", f"-Wl,-rpath,{LIBDIR}", "-lfntrace"]
    )
    case.build("-finstrument-functions", libs)
    case.check_both_levels()


@each_case
def test_timeline_loads_in_perfetto(lab, case):
    case = Case(lab, case, "gcc", "-O2")
    case.build("-finstrument-functions", lab.libs(*case.static))
    case.trace()
    [[[slices]]] = lab.perfetto(f"select count(*) from {OWN_SLICES}")
    assert f"({slices:,} slices)" in lab.converted.stderr


@each_compiler
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
@pytest.mark.parametrize(
    "name",
    [
        "many_threads",
        "throw_rethrow",
        "longjmp_recursion",
        "fork_children",
        "dlclose_reuse",
        "errno_kept",
    ],
)
def test_sanitized_host(lab, cc, sanitizer, name):
    case = Case(lab, TESTS / "cases" / name, cc, f"-O1 -fsanitize={sanitizer}")
    case.build("-finstrument-functions", lab.libs())
    case.check_both_levels()
    assert "Sanitizer" not in lab.run("trace-run", "./prog", status=case.status).stderr
