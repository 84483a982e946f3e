! SPDX-License-Identifier: MIT
!
! Lets a Fortran program tell blip what to record. Compile this file with the program:
!
!     gfortran blip.f90 program.f90
!
! The subroutines are those of blip.h. They load the library that `blip record` names in
! BLIP_LIBRARY, and do nothing without it. Trailing blanks are no part of a name.
module blip
    use, intrinsic :: iso_c_binding
    implicit none
    private
    public :: blip_pause, blip_resume, blip_task_begin, blip_task_end
    public :: blip_frame_begin, blip_frame_end, blip_mark, blip_thread_name

    ! enum blip_call
    enum, bind(c)
        enumerator :: call_pause = 1, call_resume, call_task_begin, call_task_end
        enumerator :: call_frame_begin, call_frame_end, call_mark, call_thread_name
    end enum

    interface
        type(c_ptr) function c_secure_getenv(name) bind(c, name="secure_getenv")
            import
            character(kind=c_char), intent(in) :: name(*)
        end function

        type(c_ptr) function c_dlopen(path, flags) bind(c, name="dlopen")
            import
            type(c_ptr), value :: path
            integer(c_int), value :: flags
        end function

        type(c_funptr) function c_dlsym(library, name) bind(c, name="dlsym")
            import
            type(c_ptr), value :: library
            character(kind=c_char), intent(in) :: name(*)
        end function
    end interface

    abstract interface
        subroutine library_call(which, name, length) bind(c)
            import
            integer(c_int), value :: which
            character(kind=c_char), intent(in) :: name(*)
            integer(c_size_t), value :: length
        end subroutine
    end interface

    ! Threads may search at the same time: each stores the same value, in a single word.
    integer(c_intptr_t), parameter :: unknown = -1
    integer(c_intptr_t), volatile, save :: entry_address = unknown

contains

    recursive integer(c_intptr_t) function entry_find() result(address)
        integer(c_int), parameter :: rtld_now = 2
        type(c_ptr) :: path, library

        address = 0
        path = c_secure_getenv("BLIP_LIBRARY" // c_null_char)
        if (.not. c_associated(path)) return
        library = c_dlopen(path, rtld_now)
        if (.not. c_associated(library)) return
        address = transfer(c_dlsym(library, "blip_library_call" // c_null_char), address)
    end function

    recursive subroutine send(which, name)
        integer(c_int), intent(in) :: which
        character(len=*), intent(in) :: name
        procedure(library_call), pointer :: library_entry

        if (entry_address == unknown) entry_address = entry_find()
        if (entry_address == 0) return
        call c_f_procpointer(transfer(entry_address, c_null_funptr), library_entry)
        call library_entry(which, name, len_trim(name, kind=c_size_t))
    end subroutine

    recursive subroutine blip_pause()
        call send(call_pause, "")
    end subroutine

    recursive subroutine blip_resume()
        call send(call_resume, "")
    end subroutine

    recursive subroutine blip_task_begin(name)
        character(len=*), intent(in) :: name
        call send(call_task_begin, name)
    end subroutine

    recursive subroutine blip_task_end()
        call send(call_task_end, "")
    end subroutine

    recursive subroutine blip_frame_begin(name)
        character(len=*), intent(in) :: name
        call send(call_frame_begin, name)
    end subroutine

    recursive subroutine blip_frame_end(name)
        character(len=*), intent(in) :: name
        call send(call_frame_end, name)
    end subroutine

    recursive subroutine blip_mark(name)
        character(len=*), intent(in) :: name
        call send(call_mark, name)
    end subroutine

    recursive subroutine blip_thread_name(name)
        character(len=*), intent(in) :: name
        call send(call_thread_name, name)
    end subroutine

end module
