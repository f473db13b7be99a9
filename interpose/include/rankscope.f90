! Named regions for rankscope. Compile this file with the program, or INCLUDE it above the first
! program unit. There is no library to link: the names travel through MPI_Pcontrol, which does
! nothing unless a tool is loaded. Regions nest, per thread.
! SPDX-License-Identifier: MIT OR Apache-2.0
module rankscope
  use, intrinsic :: iso_c_binding, only: c_char, c_int, c_null_char
  implicit none
  private
  public :: rankscope_begin, rankscope_end

  interface
    integer(c_int) function pcontrol(level, name) bind(c, name="MPI_Pcontrol")
      import :: c_char, c_int
      integer(c_int), value :: level
      character(kind=c_char), intent(in) :: name(*)
    end function
    integer(c_int) function initialized(flag) bind(c, name="MPI_Initialized")
      import :: c_int
      integer(c_int), intent(out) :: flag
    end function
    integer(c_int) function finalized(flag) bind(c, name="MPI_Finalized")
      import :: c_int
      integer(c_int), intent(out) :: flag
    end function
  end interface

contains

  subroutine rankscope_begin(name)
    character(*), intent(in) :: name
    call mark(int(z"72730001", c_int), name)
  end subroutine

  subroutine rankscope_end(name)
    character(*), intent(in) :: name
    call mark(int(z"72730002", c_int), name)
  end subroutine

  subroutine mark(level, name)
    integer(c_int), intent(in) :: level
    character(*), intent(in) :: name
    integer(c_int) :: started, ended, code
    code = initialized(started)
    code = finalized(ended)
    if (started /= 0 .and. ended == 0) code = pcontrol(level, trim(name)//c_null_char)
  end subroutine

end module
