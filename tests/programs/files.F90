program files
  use mpi
  implicit none
  integer :: i, error
  real :: field(50000) = 1

  call MPI_Init(error)
  open(10, file='data/formatted')
  open(11, file='data/unformatted', form='unformatted')
  do i = 1, 2000
    write(10, *) i, i / 3.
    write(11) field(1:merge(50000, 10, mod(i, 500) == 0))
  end do
  close(10)
  ! The runtime's destructor writes these out.
  write(11) i
  print *, 'a line'
  call MPI_Finalize(error)
end program
