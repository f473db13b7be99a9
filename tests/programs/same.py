"""same.c, same.F90 and same.py make the same calls, on two ranks."""

from array import array

from mpi4py import MPI

copy = MPI.COMM_WORLD.Dup()
rank = copy.rank
out, into = array("i", [0] * 10), array("i", [0] * 10)
for _ in range(3):
    if rank == 0:
        copy.Send([out, 5, MPI.INT], 1, 1)
    else:
        copy.Recv([into, 5, MPI.INT], MPI.ANY_SOURCE, 1)
    MPI.Request.Waitall([copy.Irecv(into, 1 - rank, 2), copy.Isend(out, 1 - rank, 2)])
total = array("i", [rank + 1])
copy.Allreduce(MPI.IN_PLACE, total)
copy.Gatherv(total, [into, [1, 1], [0, 1], MPI.INT])
copy.Free()
if rank == 0:
    print(into[0], into[1])
