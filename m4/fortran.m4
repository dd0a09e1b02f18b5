AC_DEFUN([TRANSOM_FORTRAN], [fortran_summary=no])
