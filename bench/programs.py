"""Builds three programs that fntrace was not tuned to, from Debian's source packages: the Lua
interpreter, FFmpeg for its many functions, and lbzip2 for its many threads."""

import fcntl
import os
import random
import subprocess
from pathlib import Path

from mirror import source_archive
from workloads import SOURCES, Workload, cache_folder

PROGRAMS = ["lua", "ffmpeg", "lbzip2"]
THREADS = 64
FFMPEG_LIBRARIES = [
    "avdevice",
    "avfilter",
    "avformat",
    "avcodec",
    "swresample",
    "swscale",
    "avutil",
]

# The source package; commands that configure and build, given $CC and $CFLAGS; what to link.
RECIPES = {
    "lua": (
        "lua5.4",
        "true",
        'make -C src CC="$CC" CFLAGS="$CFLAGS -DLUA_USE_LINUX" lua.o liblua.a',
        ["src/lua.o", "src/liblua.a"],
    ),
    "ffmpeg": (
        "ffmpeg",
        './configure --cc="$CC" --optflags="$CFLAGS" --disable-debug --disable-autodetect'
        " --disable-asm --disable-doc --disable-ffprobe --disable-network",
        "make ffmpeg_g",
        ["fftools/*.o", *(f"lib{name}/lib{name}.a" for name in FFMPEG_LIBRARIES)],
    ),
    # Its copy of gnulib is older than today's libc, and one file needs to be told which that is.
    "lbzip2": (
        "lbzip2",
        "./configure CPPFLAGS=-D_IO_ftrylockfile",
        "make",
        ["src/*.o", "lib/libgnu.a"],
    ),
}


def words_file(size_bytes: int) -> Path:
    """Text to compress, the same on every machine."""
    path = cache_folder() / f"words-{size_bytes}.txt"
    if not path.exists():
        chance = random.Random(1)
        words = [
            "".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(2, 9)))
            for _ in range(20000)
        ]
        weights = [1 / rank for rank in range(1, len(words) + 1)]
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_text(" ".join(chance.choices(words, weights, k=size_bytes // 6)))
        partial.rename(path)
    return path


class Program(Workload):
    """`link` gives the program, plain or instrumented, and `arguments` its command line."""

    def objects(self, flags: list[str]) -> list[Path]:
        """Build at -O2 in the cache, with the program's own build system."""
        package, configure, make, patterns = RECIPES[self.name]
        folder = cache_folder() / f"{package}.{self.compiler}{''.join(flags)}"
        folder.mkdir(parents=True, exist_ok=True)
        variables = {
            "CC": self.compiler,
            "CFLAGS": " ".join(["-O2", "-g1", *flags]),
            "MAKEFLAGS": f"-j{os.cpu_count()}",
            "ARCHIVE": "" if (folder / ".unpacked").exists() else str(source_archive(package)),
        }
        unpack = 'tar --strip-components=1 -xf "$ARCHIVE"'
        with (folder / "build.log").open("a") as log:
            fcntl.flock(log, fcntl.LOCK_EX)
            for mark, command in (
                (".unpacked", unpack),
                (".configured", configure),
                (".built", make),
            ):
                if not (folder / mark).exists():
                    subprocess.run(
                        command,
                        shell=True,
                        cwd=folder,
                        env={**os.environ, **variables},
                        stdout=log,
                        stderr=log,
                        check=True,
                    )
                    (folder / mark).touch()
        return [path for pattern in patterns for path in sorted(folder.glob(pattern))]

    def arguments(self, size: float = 1) -> list[str]:
        """The work grows with `size`. The result goes to stdout, and lbzip2's is binary."""
        if self.name == "lua":
            return [str(SOURCES / "lua.lua"), str(size)]
        if self.name == "lbzip2":
            return ["-1", f"-n{THREADS}", "-c", str(words_file(round(size * 8e6)))]
        return [
            *("-nostdin", "-v", "error", "-filter_threads", "1", "-f", "lavfi", "-i"),
            f"testsrc2=size=640x360:duration={size * 2}[out0];sine=duration={size * 2}[out1]",
            *("-threads", "1", "-vf", "scale=480:270", "-c:v", "mpeg4", "-bf", "2", "-c:a", "aac"),
            *("-f", "md5", "-"),
        ]
