"""Gets packages that cannot simply be installed, from the mirror that this machine's apt uses."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from harness import Lab, need, need_programs

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fntrace-packages"


def mirror():
    """The address and the release."""
    need_programs("apt-get")
    targets = Lab("/").run("apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE)").stdout
    found = re.search(r"(?m)^(\S+/(?:debian|ubuntu)/) (\w+)$", targets)
    need(found, "apt's package lists (apt-get update)")
    return found.groups()


def download(pattern, kind, *command):
    """Run apt with package lists of its own, unless the cache has the file."""
    if not any(CACHE.glob(pattern)):
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            lab = Lab(scratch)
            lab.write({"sources": f"{kind} {' '.join(mirror())} main\n", "lists/partial/.keep": ""})
            places = {
                "Etc::sourcelist": "sources",
                "Etc::sourceparts": "-",
                "State::lists": "lists",
            }
            options = [f"-oDir::{name}={scratch}/{place}" for name, place in places.items()]
            options += ["-oAcquire::Retries=0"]
            options += [word for word in command if word.startswith("-o")]
            for words in ["update"], command:
                lab.run("apt-get", *options, *words, status=None, timeout=300)
            for file in lab.path.glob(pattern):
                shutil.move(file, CACHE)
    need(any(CACHE.glob(pattern)), f"apt's mirror, to get {pattern}")
    return min(CACHE.glob(pattern))


def source_archive(package):
    """The upstream archive of a source package."""
    words = ["source", "--tar-only", "--download-only", package]
    return download(f"{package}_*.orig.tar.*", "deb-src", *words)


def arm_package(name):
    architecture = ["-oAPT::Architecture=arm64", "-oAPT::Architectures=arm64"]
    return download(f"{name}_*_arm64.deb", "deb", *architecture, "download", name)
