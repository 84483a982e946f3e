! SPDX-License-Identifier: GPL-2.0-only
! A triangular loop: of two threads, the second has three quarters of it.
module shapes
contains
  subroutine triangle(sums, n)
    integer :: n, i, j
    real(8) :: sums(n)
    !$omp parallel do private(i) schedule(static)
    do j = 1, n
      do i = 1, j
        sums(j) = sums(j) * 0.5d0 + i
      end do
    end do
  end subroutine
end module

program main
  use shapes
  integer :: round
  real(8) :: sums(4000) = 0
  do round = 1, 12
    call triangle(sums, size(sums))
  end do
  print *, sum(sums)
end program
