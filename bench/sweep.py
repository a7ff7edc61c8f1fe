#!/usr/bin/env python3
"""Prints benchmark cases that look for cliffs between strategies.

They are `sum` over each axis of a float32 matrix of 2^i by 2^(26-i), and of the odd sizes beside those.
"""

import json
from collections.abc import Iterator

EXPONENT = 26


def shapes() -> Iterator[tuple[int, int]]:
    for i in range(EXPONENT + 1):
        rows, columns = 1 << i, 1 << (EXPONENT - i)
        yield rows, columns
        # Beside 1 the odd size is 1 itself, so the other size alone changes.
        yield rows | 1, columns | 1


def main() -> None:
    for dim in (0, 1):
        for rows, columns in shapes():
            case = {"id": f"sweep/dim{dim}/{rows}x{columns}", "expr": f"sum(x, dim={dim})", "dtype": "float32"}
            print(json.dumps(case | {"sizes": [rows, columns], "strides": [columns, 1], "offset": 0}))


if __name__ == "__main__":
    main()
