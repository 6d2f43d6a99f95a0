/* A complex number from its two parts, as the constructor of std::complex makes it. */
#include "arrays.h"

#define TW_DEFINE_COMPLEX(name, type)                             \
  TW_FUNCTION inline type _Complex name(type real, type imaginary) \
  {                                                               \
    type _Complex number;                                         \
    __real__ number = real;                                       \
    __imag__ number = imaginary;                                  \
    return number;                                                \
  }
TW_DEFINE_COMPLEX(tw_complexf, float)
TW_DEFINE_COMPLEX(tw_complex, double)
TW_DEFINE_COMPLEX(tw_complexl, long double)
