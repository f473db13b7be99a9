"""NVTX's ranges from Python, one of which is declared before MPI starts."""

import time

import nvtx


@nvtx.annotate("decorated", domain="solver")
def work():
    time.sleep(0.01)


from mpi4py import MPI

for _ in range(3):
    with nvtx.annotate("step", color="red"):
        work()
        MPI.COMM_WORLD.Barrier()
nvtx.end_range(nvtx.start_range("started"))
