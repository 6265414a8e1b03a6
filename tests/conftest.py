import shutil

import pytest

from harness import Lab


@pytest.fixture
def lab(tmp_path):
    yield Lab(tmp_path)
    shutil.rmtree(tmp_path / "traces", ignore_errors=True)
