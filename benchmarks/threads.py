"""The speed-up of each kind of batch with the number of threads.

python benchmarks/threads.py [PATTERN]
"""

import os
import re
import sys
from functools import partial

import numpy as np
from scipy.signal import lfilter
from timing import format_time, measure_seconds

import mutuo


def draw_table(row_count, column_count, memory=0.0):
    """Columns with three common causes, each an autoregression with this coefficient."""
    rng = np.random.default_rng(7)
    causes = rng.normal(size=(row_count, 3)) @ rng.normal(size=(3, column_count))
    table = 0.4 * causes + rng.normal(size=causes.shape)
    return lfilter([1], [1, -memory], table, axis=0)


def make_matrix(*shape, convert=np.asarray, **options):
    return partial(mutuo.mutual_info_matrix, convert(draw_table(*shape)), **options)


def to_classes(table):
    return np.digitize(table, [-0.5, 1])


CASES = {
    "400 columns, N = 300": lambda: make_matrix(300, 400),
    "200 columns, N = 2,000": lambda: make_matrix(2000, 200),
    "100 series, N = 1,000": lambda: make_matrix(1000, 100, 0.9),
    "120 columns given a column, N = 1,000": lambda: make_matrix(1000, 121, given=0),
    "60 atoms in a series, N = 2,000": lambda: make_matrix(2000, 180, 0.85, blocks=3),
    "40 vectors of 3 columns, N = 2,000": lambda: make_matrix(2000, 120, blocks=3),
    "600 columns of 3 levels, N = 2,000": lambda: make_matrix(2000, 600, convert=to_classes),
    "800 columns, gaussian, N = 2,000": lambda: make_matrix(2000, 800, method="gaussian"),
    "40 columns, ksg, N = 2,000": lambda: make_matrix(2000, 40, method="ksg"),
    "ranking 2,000 columns, N = 3,000": lambda: partial(
        mutuo.rank_features, draw_table(3000, 2001), 0
    ),
    "transfer among 24 binary series, N = 10,000": lambda: partial(
        mutuo.transfer_entropy_matrix, draw_table(10_000, 24, 0.5) > 0
    ),
}


def main():
    counts = [2**power for power in range(1, os.process_cpu_count().bit_length())]
    print(f"| Work | One thread | {' | '.join(map(str, counts))} |")
    print("|---" * (len(counts) + 2) + "|")
    for name, build in CASES.items():
        if re.search(sys.argv[1] if len(sys.argv) > 1 else "", name):
            call = build()
            single, *times = (measure_seconds(partial(call, threads=n), 2) for n in (1, *counts))
            ratios = " | ".join(f"{single / seconds:.1f}×" for seconds in times)
            print(f"| {name} | {format_time(single)} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
