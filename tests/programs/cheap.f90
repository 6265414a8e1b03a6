! Cheap procedures of a module, outside one and inside another.
module grid
contains
  subroutine nudge(x)
    real :: x
    x = x + 1
  end subroutine
  subroutine sweep(x)
    real :: x
    integer :: i
    do i = 1, 200000
      call nudge(x)
      call outside(x)
      call inner()
    end do
  contains
    subroutine inner()
      x = x - 1
    end subroutine
  end subroutine
end module
subroutine outside(x)
  real :: x
  x = x * 0.5
end subroutine
program cheap
  use grid
  real :: x = 0
  call sweep(x)
end program
