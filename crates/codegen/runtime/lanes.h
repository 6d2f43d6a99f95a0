/* What lets the C compiler use vectors in a loop, and use them well. */
#include "arrays.h"

/* The code under such a test always runs, and a select then takes its results if the condition holds. */
#define TW_SPECULATE(condition) 1
#define TW_BOTH(a, b) (!!(a) & !!(b))
#define TW_EITHER(a, b) (!!(a) | !!(b))

/* A select works on the bits, since a C compiler would make a branch of `?:` again. */
#define TW_DEFINE_SELECT(type, bits)                                      \
  TW_FUNCTION inline type tw_select_##type(int condition, type a, type b) \
  {                                                                       \
    union { type tw_value; bits tw_bits; } x = {a}, y = {b};              \
    y.tw_bits ^= (x.tw_bits ^ y.tw_bits) & -(bits)condition;              \
    return y.tw_value;                                                    \
  }
TW_DEFINE_SELECT(int, int)
TW_DEFINE_SELECT(long, long)
TW_DEFINE_SELECT(float, int)
TW_DEFINE_SELECT(double, long)

#if defined(__x86_64__)
/* The library's own would be calls. Like those, these give the second of two zeros. */
TW_FUNCTION inline double tw_fmax(double a, double b) { return tw_select_double(b != b, a, a > b ? a : b); }
TW_FUNCTION inline double tw_fmin(double a, double b) { return tw_select_double(b != b, a, a < b ? a : b); }
TW_FUNCTION inline float tw_fmaxf(float a, float b) { return tw_select_float(b != b, a, a > b ? a : b); }
TW_FUNCTION inline float tw_fminf(float a, float b) { return tw_select_float(b != b, a, a < b ? a : b); }

/* Whether a floating-point exception stops the program, as one in a value that is not selected must not. */
TW_FUNCTION inline int tw_may_trap(void) { return (~__builtin_ia32_stmxcsr() & 0x1f80) != 0; }
#else
#define tw_fmax __builtin_fmax
#define tw_fmin __builtin_fmin
#define tw_fmaxf __builtin_fmaxf
#define tw_fminf __builtin_fminf
#define tw_may_trap() 0
#endif
