"""Rank 1 has more to do in each step."""

import rankscope
from mpi4py import MPI


@rankscope.region("solve")
def solve(count):
    return sum([number * number for number in range(count)])  # the uneven line


for _ in range(10):
    solve(100_000 + 700_000 * MPI.COMM_WORLD.rank)
    with rankscope.region("halo"):
        MPI.COMM_WORLD.Barrier()
