! SPDX-License-Identifier: GPL-2.0-only
! Automatic arrays, the run-time library and formatted output.
module algebra
contains
   recursive function power_sum(n, depth) result(total)
      integer, intent(in) :: n, depth
      real(8) :: total, a(n, n)
      character(32) :: text
      call random_number(a)
      total = sum(sin(matmul(a, a)))
      write (text, '(f20.6)') total
      if (depth > 0) total = total*power_sum(n, depth - 1)/len_trim(text)
   end function
end module

program matrices
   use algebra
   real(8) :: total = 0
   do i = 1, 2000
      total = total + power_sum(24, 5)
   end do
   if (total == 1) print *, total
end program
