! same.c, same.F90 and same.py make the same calls, on two ranks. BINDING is 77, 90 or 8.
#if BINDING == 8
#define HANDLE(kind) type(kind)
#else
#define HANDLE(kind) integer
#endif
include "rankscope.f90"

program same
#if BINDING == 8
  use mpi_f08
#elif BINDING == 90
  use mpi
#endif
  use rankscope
  implicit none
#if BINDING == 77
  include "mpif.h"
#endif
  integer :: rank, round, error, counts(2) = 1, places(2) = [0, 1], i
  integer, volatile :: out(10), in(10), total(1)
  integer(MPI_ADDRESS_KIND) :: address(1)
  HANDLE(MPI_Request) :: requests(2)
  HANDLE(MPI_Comm) :: copy
  HANDLE(MPI_Datatype) :: absolute

  out = [(i, i = 1, 10)]
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_dup(MPI_COMM_WORLD, copy, error)
  call rankscope_begin("rounds  ")
  do round = 1, 3
    if (rank == 0) then
      call MPI_Send(out(1:9:2), 5, MPI_INTEGER, 1, 1, copy, error) ! strided send
    else
      call MPI_Recv(in, 5, MPI_INTEGER, MPI_ANY_SOURCE, 1, copy, MPI_STATUS_IGNORE, error)
      if (any(in(1:5) /= [1, 3, 5, 7, 9])) stop 1
    end if
    call MPI_Irecv(in, 10, MPI_INTEGER, 1 - rank, 2, copy, requests(1), error)
    call MPI_Isend(out, 10, MPI_INTEGER, 1 - rank, 2, copy, requests(2), error)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
  end do
  call rankscope_end("rounds")
  total = rank + 1
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, copy, error)
  call MPI_Gatherv(total, 1, MPI_INTEGER, in, counts, places, MPI_INTEGER, 0, copy, error)
#ifdef BOTTOM
  call MPI_Get_address(out, address(1), error)
  call MPI_Type_create_hindexed(1, [3], address, MPI_INTEGER, absolute, error)
  call MPI_Type_commit(absolute, error)
  if (rank == 1) out = 0
  call MPI_Bcast(MPI_BOTTOM, 1, absolute, 0, copy, error)
  if (out(3) /= 3) stop 2
#endif
  call MPI_Comm_free(copy, error)
  if (rank == 0) print "(i0, 1x, i0)", in(1), in(2)
  call MPI_Finalize(error)
end program
