! A module procedure, an external one, an internal one and one with a C name.
module grid
contains
  subroutine relax(total)
    integer :: total
    call add_one()
  contains
    subroutine add_one()
      total = total + 1
    end subroutine
  end subroutine
end module

subroutine time_step(total)
  use grid
  integer :: total
  call relax(total)
end subroutine

subroutine report(total) bind(c, name="Report")
  use iso_c_binding
  integer(c_int) :: total
  print '(i0)', total
end subroutine

program heat
  interface
    subroutine report(total) bind(c, name="Report")
      use iso_c_binding
      integer(c_int) :: total
    end subroutine
  end interface
  integer :: i, total = 0
  do i = 1, 3
    call time_step(total)
  end do
  call report(total)
end program
