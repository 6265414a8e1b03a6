"""bench/mirror.py, for tests: one that cannot get its package is skipped."""

import sys

from harness import ROOT, need

sys.path.append(str(ROOT / "bench"))
import mirror as apt  # noqa: E402


def needed(get):
    def get_or_skip(*arguments):
        try:
            return get(*arguments)
        except apt.UnavailableError as lack:
            return need(False, lack)

    return get_or_skip


mirror = needed(apt.address_and_release)
source_archive = needed(apt.source_archive)
arm_package = needed(apt.arm_package)
