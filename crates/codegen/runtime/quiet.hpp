/* Tilewright's code is written as in C, which some warnings are about. */
#define TILEWRIGHT_PRAGMA(...) _Pragma(#__VA_ARGS__)
#define TILEWRIGHT_IGNORE(warning) TILEWRIGHT_PRAGMA(GCC diagnostic ignored warning)
#ifdef __clang__
#define TILEWRIGHT_QUIET _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Weverything\"") TILEWRIGHT_IGNORE("-Wnarrowing")
#else
#define TILEWRIGHT_QUIET                                                                                             \
  _Pragma("GCC diagnostic push") TILEWRIGHT_IGNORE("-Wpragmas") TILEWRIGHT_IGNORE("-Wpedantic")                      \
  TILEWRIGHT_IGNORE("-Wc++17-extensions") TILEWRIGHT_IGNORE("-Wc++20-extensions") TILEWRIGHT_IGNORE("-Wnarrowing")   \
  TILEWRIGHT_IGNORE("-Wmissing-field-initializers") TILEWRIGHT_IGNORE("-Wvla") TILEWRIGHT_IGNORE("-Wold-style-cast") \
  TILEWRIGHT_IGNORE("-Wconversion") TILEWRIGHT_IGNORE("-Wsign-conversion") TILEWRIGHT_IGNORE("-Wshadow")             \
  TILEWRIGHT_IGNORE("-Wcast-qual") TILEWRIGHT_IGNORE("-Wuseless-cast") TILEWRIGHT_IGNORE("-Waddress")                \
  TILEWRIGHT_IGNORE("-Wzero-as-null-pointer-constant") TILEWRIGHT_IGNORE("-Wsign-compare")                           \
  TILEWRIGHT_IGNORE("-Wunused-parameter")
#endif
#define TILEWRIGHT_LOUD _Pragma("GCC diagnostic pop")
TILEWRIGHT_QUIET
#ifndef _Bool
typedef bool _Bool;
#endif
