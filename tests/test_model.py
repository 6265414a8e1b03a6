"""Seeded property tests: random calls, jumps, threads and cuts, against the program's own model."""

import collections
import random

import pytest

BUILDS = [
    ("gcc", "-O0"),
    ("gcc", "-O2"),
    ("clang", "-O0"),
    ("clang", "-O2"),
    ("clang", "-O2 --trace-inlined"),
    ("gcc", "-O2 -fno-omit-frame-pointer"),
]


def model_paths(stdout):
    paths = collections.Counter()
    for path, count in map(str.split, stdout.splitlines()):
        paths[path] += int(count)
    return paths


def by_function(paths):
    calls = collections.Counter()
    for path, count in paths.items():
        calls[path.rpartition(";")[2]] += count
    return calls


@pytest.mark.parametrize(("cc", "flags"), BUILDS)
def test_paths_and_counts_match_the_model(lab, cc, flags):
    lab.build("model.cpp", *flags.split(), cc=cc)
    for seed in range(1, 5):
        expected = model_paths(lab.trace(seed, seed, 20000, level=3).stdout)
        paths = lab.paths()
        wrong = sorted((paths - expected) + (expected - paths), key=len)
        assert not wrong, (seed, len(wrong), [(p, paths[p], expected[p]) for p in wrong[:6]])
        lab.trace(seed, seed, 20000)
        assert lab.calls() == by_function(expected)


@pytest.mark.parametrize("sealed", [False, True])
def test_cut_or_damaged_file_is_never_silently_wrong(lab, sealed):
    lab.build("model.cpp")
    expected = by_function(model_paths(lab.trace(7, 3, 20000, level=3).stdout))
    if sealed:
        lab.view("seal", lab.traces)
    whole, copy, choose = lab.file().read_bytes(), lab.path / "copy.fntrace", random.Random(1)
    used = [offset for offset in range(600, len(whole)) if whole[offset]]
    recovered = 0
    for trial in range(150):
        data, offset = bytearray(whole), choose.choice(used)
        if trial % 3 == 0:
            del data[offset:]
        elif trial % 3 == 1:
            data[offset] ^= 1 << choose.randrange(8)
        else:
            size = min(choose.choice([8, 512, 4096, 65536]), len(data) - offset)
            data[offset : offset + size] = choose.choice([bytes(size), choose.randbytes(size)])
        copy.write_bytes(data)
        result = lab.view("summary", "--format", "csv", copy, status=None)
        assert result.returncode in (0, 1), result.stderr
        calls = lab.calls(copy, result.returncode)
        if result.returncode == 0:
            assert calls == expected and trial % 3, (trial, offset)
        else:
            assert "offset" in result.stderr
            assert all(calls[name] <= count for name, count in expected.items())
            recovered += sum(calls.values()) > sum(expected.values()) / 4
    assert recovered > 60
