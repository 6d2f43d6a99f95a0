/* The code below is C, which g++ and clang++ take as an extension. */
TILEWRIGHT_QUIET
#include <stdlib.h> /* Its text in C++ names what a later macro may hide. */
#define restrict __restrict
#define OMPI_SKIP_MPICXX 1
#define MPICH_SKIP_MPICXX 1
#define TW_DEFINE_COMPLEX(name, type)                                          \
  static inline __attribute__((unused)) type _Complex name(type real, type imaginary) \
  {                                                                            \
    type _Complex number;                                                      \
    __real__ number = real;                                                    \
    __imag__ number = imaginary;                                               \
    return number;                                                             \
  }
TW_DEFINE_COMPLEX(tw_complexf, float)
TW_DEFINE_COMPLEX(tw_complex, double)
TW_DEFINE_COMPLEX(tw_complexl, long double)
