"""Rank 1 has more to do in each step."""

import rankscope

# The tracer's symbols must read as absent until MPI is there.
with rankscope.region("imports"):
    from mpi4py import MPI


@rankscope.region("solve")
def solve(count):
    return sum([number * number for number in range(count)])  # the uneven line


class Halo:
    @rankscope.region("halo")
    @staticmethod
    def exchange():
        MPI.COMM_WORLD.Barrier()


for _ in range(10):
    solve(100_000 + 700_000 * MPI.COMM_WORLD.rank)
    Halo().exchange()
