"""Plays a file of capture.c to the collector, through the stand-in for CUPTI. Run it traced."""

import ctypes
import json
import os
import struct
import sys

ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).InitializeInjection()
cupti = ctypes.CDLL("libcupti.so.13")
with open(sys.argv[1]) as file:
    lines = [json.loads(line) for line in file]

buffers, strings = [], []
for line in lines:
    if line["type"] == "callback":
        correlation = ctypes.c_uint32(line["correlation"])
        cupti.standin_call(line["domain"], line["cbid"], line["exit"], correlation, 0)
    elif line["type"] == "buffer":
        data = bytes.fromhex(line["hex"])
        buffers.append(ctypes.create_string_buffer(data, len(data)))
    elif line["type"] == "string":
        strings.append(ctypes.create_string_buffer(line["text"].encode()))
        struct.pack_into("<Q", buffers[-1], line["offset"], ctypes.addressof(strings[-1]))
for buffer in buffers:
    cupti.standin_deliver(buffer, ctypes.c_size_t(len(buffer)))
