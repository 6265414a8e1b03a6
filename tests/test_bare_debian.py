"""A newly installed Debian, and a user who has sudo. Slow: runs only with FNTRACE_LONG_TESTS=1."""

import os
import shutil

import pytest

from harness import BUILD, LONG, ROOT, TESTS, need_programs, need_root, unsanitized
from packages import mirror

pytestmark = [unsanitized, pytest.mark.skipif(not LONG, reason="set FNTRACE_LONG_TESTS=1")]
HOUR = 3600
ENTER = """mount --bind root root && mount -t proc proc root/proc && mount --rbind /sys root/sys &&
    mount --rbind /dev root/dev && cd root && pivot_root . mnt && umount -l /mnt &&
    exec env -i /usr/bin/su --login user --command "$0" """


@pytest.fixture
def home(lab):
    need_root()
    need_programs("debootstrap")
    address, release = mirror()
    root = lab.path / "root"
    lab.run(
        "debootstrap", "--variant=minbase", "--include=sudo", release, root, address, timeout=HOUR
    )
    lab.run("chroot", root, "useradd", "--create-home", "--shell=/bin/bash", "user")
    lab.write({"root/etc/sudoers.d/user": "user ALL=(ALL) NOPASSWD: ALL\n"})
    shutil.copy("/etc/hosts", root / "etc")
    yield root / "home/user"
    shutil.rmtree(root)


def as_user(lab, script):
    """The mounts are in a namespace that ends with the script."""
    lab.run("chroot", "root", "chown", "-R", "user:", "/home/user")
    done = lab.run("unshare", "--mount", "sh", "-c", ENTER, script, status=None, timeout=HOUR)
    assert done.returncode == 0, done.stdout[-20000:] + done.stderr[-2000:]
    return done.stdout


def test_the_readmes_two_commands(lab, home):
    shutil.copytree(
        ROOT, home / "fntrace", ignore=shutil.ignore_patterns("build-*", ".git*"), symlinks=True
    )
    shutil.rmtree(home / "fntrace/build", ignore_errors=True)
    assert "make_thumbnail" in as_user(lab, "cd fntrace && scripts/quickstart")
    assert (home / "fntrace/build/thumbnails.pftrace").stat().st_size
    assert "100% tests passed" in as_user(lab, "cd fntrace && scripts/test")


def test_the_deb_brings_what_it_needs(lab, home):
    lab.run("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "DEB", "-B", home)
    shutil.copy(TESTS / "programs/small.c", home)
    script = """set -e; sudo apt-get update; sudo apt-get install -y ./fntrace_*.deb
        trace-cc small.c -o prog; trace-run -o traces/ ./prog; trace-view traces
        sudo apt-get remove -y fntrace"""
    as_user(lab, script)
    assert lab.calls(home / "traces") == {"main": 1, "step": 3, "leaf": 3}
    assert not os.path.lexists(lab.path / "root/usr/bin/trace-cc")
