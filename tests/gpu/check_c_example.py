#!/usr/bin/env python3
"""Compares the calls that the C example dumped with PyTorch's results. Usage: check_c_example.py DUMP"""

import math
import struct
import sys

import torch

HEADS = 32
SIZES = struct.Struct("=4q")


def main(path: str) -> None:
    calls = 0
    with open(path, "rb") as dump:
        while header := dump.read(SIZES.size):
            batch, q, kv, capacity = SIZES.unpack(header)
            data = bytearray(dump.read(2 * 2 * batch * HEADS * q * capacity))
            scores, result = torch.frombuffer(data, dtype=torch.bfloat16).view(2, batch, HEADS, q, capacity)
            scores[..., :kv].masked_fill_(~torch.ones(q, kv, dtype=torch.bool).tril(kv - q), -math.inf)
            assert torch.equal(scores, result), (batch, q, kv, capacity)
            calls += 1
    assert calls > 0
    print(f"{calls} calls from C match PyTorch")


if __name__ == "__main__":
    main(sys.argv[1])
