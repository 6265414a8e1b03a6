"""Jobs of four ranks under the real mpirun, Slurm and torchrun."""

import io
import re
import shutil
import socket
import sys
import zlib

import pytest

from harness import TESTS, need, need_programs, need_root, unsanitized

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader", "-n", 4]
SLURM = TESTS / "projects/with-slurm"
# Debian 12's fails under its own Python unless the output is redirected.
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--no_python", "-r", "1", "-t", "1"]
ONE_JOB = {"main": 4, "compute": 4, "halo": 10}
COMPRESSED_PACKETS, TRACK_DESCRIPTOR = 50, 60
UUID, PROCESS, SIBLING_RANK, PROCESS_ORDERING, PROCESS_NAME = 1, 3, 12, 19, 6


def fields(message):
    """Yield the numbers and values of a protobuf message."""
    stream = io.BytesIO(message)

    def varint():
        byte = stream.read(1)[0]
        return byte if byte < 128 else byte - 128 + (varint() << 7)

    while stream.tell() < len(message):
        number, wire = divmod(varint(), 8)
        yield number, varint() if wire == 0 else stream.read(8 if wire == 1 else varint())


def check_job(lab, runs=1):
    """The folder holds so many runs, each rank in a file of its own, and the newest is read."""
    files = list(lab.traces.glob("prog-*.fntrace"))
    ranks = [int(re.fullmatch(r"prog-\d+-\d+-rank(\d)-\d+\.fntrace", f.name)[1]) for f in files]
    assert sorted(ranks) == sorted([0, 1, 2, 3] * runs)
    for file, rank in zip(files, ranks, strict=True):
        assert lab.calls(file)["halo"] == rank + 1
    assert lab.calls() == ONE_JOB and lab.rows()["compute"]["slowest_rank"] == 2


@pytest.mark.parametrize("way", ["TRACE_FILTER", "trace-run inside", "trace-run outside"])
def test_mpirun(lab, way):
    need_programs("mpirun", "mpicc")
    source = TESTS / "programs/ranks.c"
    lab.run("trace-cc", "--trace-compiler=mpicc", "-O2", "-DWITH_MPI", source, "-o", "prog")
    run = ["trace-run", "-o", "traces/", "--"]
    command = {
        "TRACE_FILTER": [*MPIRUN, "-x", "TRACE_FILTER=all", "-x", "TRACE_OUTPUT=traces/"],
        "trace-run inside": [*MPIRUN, *run],
        "trace-run outside": [*run, *MPIRUN],
    }[way]
    for runs in 1, 2:
        assert lab.run(*command, "./prog").stderr.count("fntrace: recording") == 1
        check_job(lab, runs)
    # Rank r calls halo r + 1 times.
    [halos] = lab.perfetto(
        "select p.name, count(*) from slice s join thread_track t on s.track_id = t.id"
        " join thread using (utid) join process p using (upid)"
        " where s.name = 'halo' group by upid order by p.name"
    )
    assert halos == [[f"rank {rank}: prog", rank + 1] for rank in range(4)]
    # The Perfetto of these tests is too old to act on the order that the file asks for.
    tracks = [
        dict(fields(track))
        for _, batch in fields((lab.path / "timeline").read_bytes())
        for _, packet in fields(zlib.decompress(dict(fields(batch))[COMPRESSED_PACKETS]))
        if (track := dict(fields(packet)).get(TRACK_DESCRIPTOR))
    ]
    assert tracks[0] == {UUID: 0, PROCESS_ORDERING: 1}
    assert {
        (track[SIBLING_RANK], dict(fields(track[PROCESS]))[PROCESS_NAME].decode())
        for track in tracks
        if PROCESS in track
    } == {(rank, f"rank {rank}: prog") for rank in range(4)}


@unsanitized
def test_slurm(lab):
    need_root()
    need_programs("slurmctld", "slurmd", "srun", "munged", "ip")
    lab.build("ranks.c")
    lab.write(
        {
            "job.sh": "#!/bin/sh\n"
            "for again in 1 2; do\n"
            "  srun ./prog SLURM_PROCID\n"
            "  TRACE_OUTPUT=alone/ ./prog NO_RANK\n"
            "done\n"
        }
    )
    lab.run(SLURM, "sbatch", "--wait", "-N2", "-n4", "job.sh", env=lab.settings())
    check_job(lab, runs=2)
    # The batch script is task 0 of its job, but what it runs itself is no rank.
    assert len(list(lab.path.glob("alone/*"))) == 2 and not list(lab.path.glob("alone/*rank*"))
    assert lab.calls("alone")["main"] == 1


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@unsanitized
def test_torchrun(lab):
    need(shutil.which("torchrun"), "python3-torch")
    lab.build("ranks.c")
    # Its defaults name no job: every run is "none", on the same port.
    options = ["--nproc_per_node=4", "--monitor_interval=0.1", f"--master_port={free_port()}"]
    for runs in 1, 2:
        lab.run(*TORCHRUN, *options, "./prog", "RANK", env=lab.settings())
        check_job(lab, runs)


@unsanitized
def test_torchrun_on_two_nodes(lab):
    need(shutil.which("torchrun"), "python3-torch")
    lab.build("ranks.c")
    options = ["--nnodes=2", "--nproc_per_node=2", "--monitor_interval=0.1", "--rdzv_id=job7"]
    node = [*TORCHRUN, *options, f"--master_port={free_port()}"]
    with lab.start(*node, "--node_rank=0", "./prog", "RANK", env=lab.settings()) as first:
        lab.run(*node, "--node_rank=1", "./prog", "RANK", env=lab.settings())
        assert first.wait() == 0
    check_job(lab)


@pytest.mark.parametrize(
    "variables",
    [
        "RANK=x7",
        "RANK=99999999999999999999",
        "SLURM_PROCID=0 SLURM_JOB_ID=5 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=1",
        "SLURM_PROCID=0 SLURM_JOB_ID=5 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=4 SLURM_PTY_PORT=9",
        "PMI_RANK=3",
    ],
)
def test_runs_that_no_launcher_ties_together_stay_apart(lab, variables):
    lab.build("small.c")
    for _ in range(2):
        lab.run("env", *variables.split(), "./prog", env=lab.settings())
    assert lab.calls()["main"] == 1
    assert len(list(lab.traces.glob("*-rank*"))) == (2 if variables == "PMI_RANK=3" else 0)
