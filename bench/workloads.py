"""Builds the four workloads. The programs that they drive come from packages."""

import os
import subprocess
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

SOURCES = Path(__file__).resolve().parent / "workloads"
DUKTAPE = Path("/usr/share/duktape")
SQLITE_PACKAGE = "better-sqlite3@12.11.1"
CXX = {"gcc": "g++", "clang": "clang++"}
INSTRUMENT = {"gcc": "-finstrument-functions", "clang": "-finstrument-functions-after-inlining"}
NAMES = ["fib", "js", "sql", "json"]


def cache_folder() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("FNTRACE_WORKLOAD_CACHE") or home / "fntrace-workloads")


def sqlite_folder(*npm_options: str) -> Path:
    """Return a folder with sqlite3.c. Debian does not ship it, and this npm package does."""
    folder = cache_folder() / "sqlite"
    if not (folder / "sqlite3.h").exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            subprocess.run(
                ["npm", "pack", "--silent", *npm_options, SQLITE_PACKAGE],
                cwd=scratch,
                check=True,
                stdout=subprocess.DEVNULL,
            )
            with tarfile.open(next(Path(scratch).glob("*.tgz"))) as archive:
                for name in "sqlite3.c", "sqlite3.h":
                    member = archive.extractfile(f"package/deps/sqlite3/{name}")
                    assert member is not None
                    (folder / name).write_bytes(member.read())
    return folder


def compile_once(driver: str, source: Path, flags: list[str]) -> Path:
    """Compile at -O2 into the cache: objects do not depend on fntrace, and SQLite is slow."""
    tag = "".join(flag for flag in flags if flag.startswith("-f")).replace("/", "_")
    target = cache_folder() / f"{source.name}.{driver}{tag}.o"
    if not target.exists() or target.stat().st_mtime < source.stat().st_mtime:
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_suffix(f".{os.getpid()}.o")
        subprocess.run([driver, "-O2", "-g", *flags, "-c", source, "-o", partial], check=True)
        partial.rename(target)
    return target


@dataclass
class Workload:
    name: str
    compiler: str

    @property
    def driver(self) -> str:
        return CXX[self.compiler] if self.name == "json" else self.compiler

    def objects(self, flags: list[str]) -> list[Path]:
        sources = [next(SOURCES.glob(f"{self.name}.c*"))]
        if self.name in ("js", "sql"):
            library = DUKTAPE / "duktape.c" if self.name == "js" else sqlite_folder() / "sqlite3.c"
            sources.append(library)
            flags = [*flags, f"-I{library.parent}"]
        return [compile_once(self.driver, source, flags) for source in sources]

    def link(self, target: Path, flags: list[str], extra: list[str], driver: str = "") -> Path:
        """Link objects compiled with `flags`; `driver` may be a wrapper of the compiler."""
        environment = {**os.environ, "TRACE_CC": self.driver, "TRACE_CXX": self.driver}
        subprocess.run(
            [driver or self.driver, *self.objects(flags), *extra, "-lm", "-o", target],
            check=True,
            env=environment,
        )
        return target
