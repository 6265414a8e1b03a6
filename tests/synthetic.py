"""Writes traces with exact times, from docs/format.md, so that a view's figures can be known."""

import collections
import struct

import msgpack
import xxhash

from reference_reader import (
    CLOCK,
    COUNT,
    ENTER,
    ENTER_QUIET,
    EXIT,
    FRAME,
    SAMPLE,
    STACK,
    STALL,
    TRACK,
    WAIT,
)

START_NS = 10**12
START_UNIX_NS = 1_800_000_000 * 10**9
BLOCK_EVENTS = 200
Span = collections.namedtuple("Span", "path start end")


def call(name, *parts):
    """A call whose parts are callees, and numbers for the ns of its own work between them.
    A name that starts with "~" is a quiet call that a stalled tick met."""
    return (name, parts)


def bare(op, *operands):
    """A part that is one event, which takes no time. A name stands for its function's id."""
    return [op, *operands]


def spans(parts, start=0, path=()):
    """Return the calls in the order of their starts, and the time after the last part."""
    found = []
    for part in parts:
        if isinstance(part, int):
            start += part
        elif isinstance(part, tuple):
            inner, end = spans(part[1], start, (*path, part[0]))
            found += [Span((*path, part[0]), start, end), *inner]
            start = end
    return found, start


def padded(data):
    return data + bytes(-len(data) % 8)


def record(kind, **fields):
    data = bytearray(b"\x95\xce\0\0\0\0" + msgpack.packb(kind) + msgpack.packb(fields))
    data[2:6] = struct.pack(">I", len(data) + 6)
    return padded(
        data + b"\xce" + struct.pack(">I", xxhash.xxh3_64_intdigest(data) % 2**32) + b"\xc3"
    )


def block(kind, lane, sequence, body):
    body = padded(body)
    return (
        b"\xc6"
        + struct.pack(">I", len(body) + 19)
        + struct.pack("<c2sIIQ", kind, b"ft", lane, sequence, 0)
        + body
    )


def event(op, *operands):
    data = bytearray()
    for value in operands:
        data += bytes(
            value >> shift & 127 | (value >> shift > 127) << 7
            for shift in range(0, max(value.bit_length(), 1), 7)
        )
    data += bytes(len(data) % 2)
    return bytes([op << 2, len(data) // 2 + 1]) + data


def edges(parts):
    """Yield a name for each enter, None for each exit, and what lies between them."""
    for part in parts:
        if not isinstance(part, tuple):
            yield part
        else:
            yield part[0]
            yield from edges(part[1])
            yield None


def lane_blocks(lane, tid, name, parts, ids, now):
    bodies, stack, quiet, waited, count = [], [], set(), 0, 0
    for edge in edges(parts):
        if isinstance(edge, int):
            waited += edge
            continue
        if count % BLOCK_EVENTS == 0:
            bodies.append(
                event(CLOCK, now, 1 << 32)
                + event(
                    TRACK, 0, lane + 1, tid, *struct.unpack("<2Q", name.encode().ljust(16, b"\0"))
                )
                + event(STACK, len(stack), len(stack))
                + b"".join(event(FRAME, function, 0) for function in stack)
            )
        if isinstance(edge, list):
            operands = [ids.setdefault(o, len(ids) + 1) if isinstance(o, str) else o for o in edge]
            bodies[-1] += event(WAIT, waited) + event(*operands)
        elif edge is None and stack[-1] in quiet:
            bodies[-1] += event(STALL, waited, waited) + event(SAMPLE, waited)
            bodies[-1] += event(COUNT, stack.pop(), 1, 1) + event(EXIT, 0)
        elif edge is None:
            stack.pop()
            bodies[-1] += event(EXIT, waited)
        elif edge.startswith("~"):
            stack.append(ids.setdefault(edge[1:], len(ids) + 1))
            quiet.add(stack[-1])
            bodies[-1] += event(ENTER_QUIET, waited, stack[-1])
        else:
            stack.append(ids.setdefault(edge, len(ids) + 1))
            bodies[-1] += event(ENTER, waited, stack[-1])
        now, waited, count = now + waited, 0, count + 1
    state = block(b"L", lane, 0, struct.pack("<II", len(bodies), 1) + bytes(32 + 1024))
    return state + b"".join(block(b"E", lane, i, body) for i, body in enumerate(bodies))


def write_trace(path, *parts, threads=None, pid=100, start_ns=START_NS, **header):
    """`parts` are the main thread's; `threads` has those of others, by name. A function called
    "name@file" is in that file."""
    threads, ids = {"prog": parts, **(threads or {})}, {}
    lanes = b"".join(
        lane_blocks(lane, pid + lane, name, own, ids, start_ns)
        for lane, (name, own) in enumerate(threads.items())
    )
    end = start_ns + max(spans(own)[1] for own in threads.values())
    status = struct.pack("<3Q", 0, end, ~end % 2**64) + bytes(44) + struct.pack("<I", len(threads))
    ledger = b"".join(struct.pack("<Q6I", i, 1, i, 0, 0, 0, ~1 % 2**32) for i in ids.values())
    names = [
        [i, name.partition("@")[0], name.partition("@")[2] or "prog.c", i]
        for name, i in ids.items()
    ]
    build_id = xxhash.xxh3_64_digest(repr(names))
    header = {
        "version": 1,
        "run": b"one",
        "pid": pid,
        "program": b"prog",
        "command": b"./prog",
        "host": b"here",
        "clock": "tsc",
        "start_ns": start_ns,
        "start_unix_ns": START_UNIX_NS,
        "filter": 1,
        "level": 3,
        **header,
    }
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(
        record("fntrace", **header)
        + block(b"S", 0, 0, status)
        + record("module", id=1, path=b"/bin/prog", build_id=build_id)
        + record("names", binary=build_id.hex(), functions=names)
        + block(b"F", 0, 0, ledger)
        + lanes
    )
    return path
