/* Loop bounds, and arrays as the generated code sees them. */

#define TW_FUNCTION static __attribute__((unused))
/* GCC 12 may address an array from a null base in a loop, conclude that the function has no effect, and drop its calls. */
#if defined(__GNUC__) && __GNUC__ >= 8 && !defined(__clang__)
#define TW_LOOPS static __attribute__((noipa, unused))
#else
#define TW_LOOPS static __attribute__((noinline, unused))
#endif
#define TW_PRIVATE __attribute__((unused))
#define TW_MOST_DIMENSIONS 12

/* Says that no iteration of the next loop depends on another. */
#if defined(__clang__)
#pragma clang diagnostic ignored "-Wpass-failed"
#define TW_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define TW_INDEPENDENT _Pragma("GCC ivdep")
#endif

TW_FUNCTION inline long tw_min(long a, long b) { return a < b ? a : b; }
TW_FUNCTION inline long tw_max(long a, long b) { return a > b ? a : b; }
TW_FUNCTION inline long tw_floor_div(long a, long b) { return (a < 0 ? a - b + 1 : a) / b; }

/* Hands a scalar back only if the region changed it: another of the user's threads may have done so meanwhile. */
#define TW_STORE(type, address, value, loaded)                   \
  do {                                                           \
    const type tw_stored = value, tw_before = loaded;            \
    if (__builtin_memcmp(&tw_stored, &tw_before, sizeof(type)))  \
      *(type *)(address) = tw_stored;                            \
  } while (0)

/* The least and greatest of the subscripts seen so far. */
typedef struct {
  long first, last;
} tw_range;

#define TW_NO_RANGE ((tw_range){__LONG_MAX__, -__LONG_MAX__})

TW_FUNCTION inline void tw_reach(tw_range *range, long first, long last)
{
  if (first > last)
    return;
  range->first = tw_min(range->first, first);
  range->last = tw_max(range->last, last);
}

TW_FUNCTION inline void tw_see(tw_range *range, long subscript) { tw_reach(range, subscript, subscript); }

/* A layout: the first `pointers` subscripts pick a row from tables of pointers, and each further
 * one moves by its stride, counted in elements. */
typedef struct {
  void *base;
  long bytes; /* of one element */
  int rank, pointers, written;
  int object; /* Arrays of one object cannot overlap. Negative: it overlaps nothing. */
  long stride[TW_MOST_DIMENSIONS];
  tw_range used[TW_MOST_DIMENSIONS];
  void *owned; /* what tw_allocate got */
} tw_array;

TW_FUNCTION void tw_start_ranges(tw_array *arrays, int count);
TW_FUNCTION int tw_rows_apart(const tw_array *array);
TW_FUNCTION int tw_arrays_apart(const tw_array *arrays, int count);
TW_FUNCTION int tw_allocate(tw_array *array);
TW_FUNCTION void tw_release(tw_array *arrays, int count);
TW_FUNCTION char *tw_address(const tw_array *array, const long *subscripts);
