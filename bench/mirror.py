"""Gets packages that cannot simply be installed, from the mirror that this machine's apt uses."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fntrace-packages"


class UnavailableError(Exception):
    """Its text says what is needed."""


def apt(*words: str, folder: str = "/") -> str:
    if not shutil.which("apt-get"):
        raise UnavailableError("apt-get")
    command = ["apt-get", *words]
    return subprocess.run(
        command, cwd=folder, capture_output=True, text=True, timeout=300, check=False
    ).stdout


def address_and_release() -> tuple[str, ...]:
    targets = apt("indextargets", "--format", "$(REPO_URI) $(RELEASE)")
    if found := re.search(r"(?m)^(\S+/(?:debian|ubuntu)/) (\w+)$", targets):
        return found.groups()
    raise UnavailableError("apt's package lists (apt-get update)")


def download(pattern: str, kind: str, *command: str) -> Path:
    """Run apt with package lists of its own, unless the cache has the file."""
    if not any(CACHE.glob(pattern)):
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "sources").write_text(f"{kind} {' '.join(address_and_release())} main\n")
            Path(scratch, "lists/partial").mkdir(parents=True)
            places = {
                "Etc::sourcelist": "sources",
                "Etc::sourceparts": "-",
                "State::lists": "lists",
            }
            options = [f"-oDir::{name}={scratch}/{place}" for name, place in places.items()]
            options += ["-oAcquire::Retries=0"]
            options += [word for word in command if word.startswith("-o")]
            for words in ("update",), command:
                apt(*options, *words, folder=scratch)
            for file in Path(scratch).glob(pattern):
                shutil.move(file, CACHE)
    if not any(CACHE.glob(pattern)):
        raise UnavailableError(f"apt's mirror, to get {pattern}")
    return min(CACHE.glob(pattern))


def source_archive(package: str) -> Path:
    """The upstream archive of a source package."""
    words = ["source", "--tar-only", "--download-only", package]
    return download(f"{package}_*.orig.tar.*[!c]", "deb-src", *words)


def arm_package(name: str) -> Path:
    architecture = ["-oAPT::Architecture=arm64", "-oAPT::Architectures=arm64"]
    return download(f"{name}_*_arm64.deb", "deb", *architecture, "download", name)
