#define TILEWRIGHT_HAS_TYPE(line, x, type)                                         \
  ((__builtin_types_compatible_p(__typeof__(x), type)                              \
    && !__builtin_types_compatible_p(__typeof__(x) *, volatile __typeof__(x) *))   \
   || tilewright_fall_back(line, "`" #x "` has another type in this build"))
#define TILEWRIGHT_IS_RESTRICT(line, x)                                            \
  (__builtin_types_compatible_p(__typeof__(x) *, __typeof__(x) __restrict *)       \
   || tilewright_fall_back(line, "`" #x "` is not `restrict` in this build"))
