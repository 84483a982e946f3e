! SPDX-License-Identifier: GPL-2.0-only
! Resumes only around its solver, under a task name with trailing blanks.
module phases
    implicit none
    real(8), volatile :: total = 0
contains
    subroutine setup()
        integer :: i
        do i = 1, 30000000
            total = total + 1
        end do
    end subroutine

    subroutine solve()
        integer :: i
        real :: start, now
        call cpu_time(start)
        now = start
        do while (now - start < 0.3)
            do i = 1, 1000000
                total = total + 3
            end do
            call cpu_time(now)
        end do
    end subroutine
end module

program regions
    use blip
    use phases
    implicit none
    character(len=40) :: task = "solver"

    call setup()
    call blip_resume()
    call blip_thread_name("rank 0")
    call blip_frame_begin("step")
    call blip_mark("solving")
    call blip_task_begin(task)
    call solve()
    call blip_task_end()
    call blip_frame_end("step")
    call blip_pause()
    call setup()
    print '(a)', "done"
end program
