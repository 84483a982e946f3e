! SPDX-License-Identifier: GPL-2.0-only
! Spends its time in a function of a Fortran module.
module physics
  implicit none
contains
  function integrate(steps) result(total)
    integer, intent(in) :: steps
    real(8) :: total
    integer :: i

    total = 1
    do i = 1, steps
      total = total + 1 / (total + i)
    end do
  end function
end module

program simulation
  use physics
  implicit none

  print *, integrate(20000000 + command_argument_count())
end program
