"""A second reader, written from docs/format.md alone, with the msgpack package."""

import collections
import struct
import subprocess
from dataclasses import dataclass, field

import msgpack

CLOCK, TRACK, STACK, FRAME, ENTER, ENTER_QUIET, EXIT, UNWIND, SAMPLE, COUNT, TALLY, STALL, WAIT = (
    range(1, 14)
)
CUT, DELAY, TIMED_ANNOTATIONS, LEFT_OUT = 14, 33, [17, 18, *range(20, 31)], 1 << 31
PROBE, SKIPPED = 34, 35
Call = collections.namedtuple("Call", "function depth start_ns end_ns quiet")


@dataclass
class Trace:
    records: dict = field(default_factory=lambda: collections.defaultdict(list))
    functions: dict = field(default_factory=dict)  # id -> (module id, offset)
    counts: collections.Counter = field(default_factory=collections.Counter)  # by id
    calls: list = field(default_factory=list)  # those that have both their events
    delays: list = field(default_factory=list)  # (start ns, end ns)


def events(body):
    """Yield (op, operands)."""
    at = 0
    while at < len(body) and (word := struct.unpack_from("<H", body, at)[0]):
        if word & 1:
            yield EXIT, [word >> 1]
            at += 2
        elif word & 2:
            yield ENTER, [word >> 2, struct.unpack_from("<H", body, at + 2)[0]]
            at += 4
        else:
            operands, value, shift = [], 0, 0
            for byte in body[at + 2 : at + 2 * (word >> 8)]:
                value, shift = value | (byte & 127) << shift, shift + 7
                if byte < 128:
                    operands.append(value)
                    value = shift = 0
            yield word >> 2 & 63, operands
            at += 2 * (word >> 8)


def read_lane(trace, bodies):
    """Return the last running total of each function."""
    stack, totals, now, anchor, rate, ticks = [], {}, 0, 0, 0, 0
    for op, operands in (event for body in bodies for event in events(body)):
        if op == CLOCK:
            (anchor, rate), ticks = operands[:2], 0
        elif op in (ENTER, ENTER_QUIET, EXIT, UNWIND, STALL, WAIT, DELAY, *TIMED_ANNOTATIONS):
            ticks += operands[0]
        now = max(now, anchor + (ticks * rate >> 32))
        if op in (ENTER, ENTER_QUIET):
            stack.append((operands[1], now, op == ENTER_QUIET))
            if op == ENTER:
                trace.counts[operands[1]] += 1
        elif op in (EXIT, UNWIND):
            function, start, quiet = stack.pop()
            if function and not function & LEFT_OUT:
                trace.calls.append(Call(function, len(stack), start, now, quiet))
        elif op == DELAY:
            trace.delays.append((now - (operands[1] * rate >> 32), now))
        elif op == CUT:
            stack = []
        elif op == STACK:
            stack = (stack + [(0, 0, False)] * operands[0])[: operands[0]]
        elif op in (COUNT, TALLY):
            trace.counts[operands[0]] += operands[1]
            totals[operands[0]] = operands[2]
    return totals


def read_trace(path):
    trace, blocks = Trace(), collections.defaultdict(list)
    with open(path, "rb") as file:
        for item in msgpack.Unpacker(file, unicode_errors="replace"):
            if isinstance(item, list) and item[4] is True:
                trace.records[item[1]].append(item[2])
            elif isinstance(item, bytes):
                kind, lane, sequence, covered = struct.unpack_from("<c2xIII", item)
                body = item[19:]
                if kind == b"Z":
                    kind, body = b"E", subprocess.check_output(["zstd", "-d"], input=body[:covered])
                blocks[kind, lane].append((sequence, body))

    for lane in {lane for kind, lane in blocks if kind == b"L"}:
        totals = read_lane(trace, [body for _, body in sorted(blocks[b"E", lane])])
        settled = struct.unpack_from("<4xI", blocks[b"L", lane][0][1])[0]
        for _, body in blocks[b"F", lane]:
            for offset, module, function, left, due, reported, _ in struct.iter_unpack(
                "<Q6I", body[: len(body) // 32 * 32]
            ):
                total = (due - left) % 2**32
                if function:
                    trace.functions[function] = (module, offset)
                if function and not settled and totals.get(function) != total:
                    trace.counts[function] += (total - reported) % 2**32
    return trace
