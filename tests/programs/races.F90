! With an argument, a pending receive's buffer is read, and two threads write one variable.
program races
  use mpi
  use omp_lib
  implicit none
  integer, volatile, save :: inbox(4), last
  integer :: outbox(4), rank, request, error, provided, i, total
  logical :: racy

  racy = command_argument_count() > 0
  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  total = 0
  !$omp parallel do num_threads(2) reduction(+:total)
  do i = 1, 4
    outbox(i) = i
    total = total + i
  end do
  !$omp parallel num_threads(2)
  if (racy .and. rank == 0) then
    call sleep(omp_get_thread_num())
    last = 1 ! <threads>
  end if
  !$omp end parallel
  call MPI_Irecv(inbox, 4, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, request, error) ! <pending
  if (racy .and. rank == 0) last = inbox(2) ! pending>
  call MPI_Send(outbox, 4, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, error)
  call MPI_Wait(request, MPI_STATUS_IGNORE, error)
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  if (rank == 0) print '(i0)', total + inbox(4)
  call MPI_Finalize(error)
end program
