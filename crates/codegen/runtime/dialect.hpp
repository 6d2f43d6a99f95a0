/* The code below is C, which g++ and clang++ take as an extension. */
TILEWRIGHT_QUIET
#include <stdlib.h> /* Its text in C++ names what a later macro may hide. */
/* The run-time declares some functions of these itself, and must get the linkage of C. */
#include <fenv.h>
#ifdef _OPENMP
#include <omp.h>
#endif
#define restrict __restrict
#define OMPI_SKIP_MPICXX 1
#define MPICH_SKIP_MPICXX 1
/* A `void *` that converts to any pointer, as it does in C. */
struct tw_untyped {
  void *address;
  explicit tw_untyped(void *any) : address(any) {}
  template <class TW_X> operator TW_X *() const { return (TW_X *)address; }
};
