/* Register tiles. Their shape suits the processor that this file is built for. */
#include "buffers.h"
#include "paths.h"

#if defined(__AVX512F__)
#define TW_VECTOR_BYTES 64
#elif defined(__AVX__)
#define TW_VECTOR_BYTES 32
#else
#define TW_VECTOR_BYTES 16
#endif

/* A tile takes three quarters of the 32 or 16 vector registers. The rest hold a step's operands.
 * The smaller tile reads packed columns slowly enough for the third-level cache, so it packs more. */
#if defined(__AVX512F__) || defined(__aarch64__)
#define TW_TILE_ROWS 8
#define TW_TILE_VECTORS(most) (most)
#define TW_PACKED_COLUMNS(fitting) (fitting)
#else
#define TW_TILE_ROWS 6
#define TW_TILE_VECTORS(most) ((most) - 1)
#define TW_PACKED_COLUMNS(fitting) (2 * (fitting))
#endif

#if defined(__AVX512F__) && defined(__clang__)
#define TW_KERNEL TW_LOOPS __attribute__((min_vector_width(512)))
#elif defined(__AVX512F__)
#define TW_KERNEL TW_LOOPS __attribute__((optimize("tree-vectorize"), target("prefer-vector-width=512")))
#else
#define TW_KERNEL TW_LOOPS
#endif

#define TW_VECTOR(type, lanes) __attribute__((vector_size((lanes) * sizeof(type)), aligned(1), may_alias))

/* The bytes of a row of a tile, at most: three of the widest vectors. */
#ifndef TW_TILE_ROW_BYTES
#define TW_TILE_ROW_BYTES 192
#endif

#define TW_WORTH_PACKING(rows, steps, columns)                                                          \
  ((rows) && (steps) && (columns)                                                                       \
   && TW_PAYS((rows) >= 3 && (steps) >= 4 && (columns) >= 4 && 1.0 * (rows) * (steps) * (columns) >= 4000, "register tiles"))

/* Points in order. Each has its coordinates, and then how many from it on differ only in the last, by 1. */
typedef struct {
  int rank, slot;
  long count, capacity, *points;
} tw_list;

/* The cells, cut into tasks of so many rows and columns. */
typedef struct {
  long count, all_rows, all_columns, rows, columns;
} tw_tasks;

typedef struct {
  long row, rows, column, columns;
} tw_cells;

typedef struct {
  char *start[TW_TILE_ROWS];        /* the task's first column in each row */
  unsigned long mask[TW_TILE_ROWS]; /* the columns that are cells */
  void *cells[TW_TILE_ROWS];        /* in the array if they are all there and neighbours, or else in `spare` */
  char spare[TW_TILE_ROWS][TW_TILE_ROW_BYTES];
} tw_register_tile;

TW_FUNCTION int tw_threads(void);
TW_FUNCTION tw_tasks tw_cut_cells(long rows, long columns, long width, long fitting, int threads);

/* Asks for the packed operands of a later step, which come from the second-level cache. */
#define TW_PREFETCH_STEP(panel, step, step_bytes)                       \
  for (unsigned long tw_byte = 0; tw_byte + 64 <= (step_bytes); tw_byte += 64) \
  __builtin_prefetch((const char *)(panel) + ((step) + 8) * (step_bytes) + tw_byte)

TW_FUNCTION inline long tw_round_up(long count, long unit) { return (count + unit - 1) / unit * unit; }

/* The size, a multiple of `unit`, of equal shares of about `most` or less. */
TW_FUNCTION inline long tw_even_share(long count, long most, long unit)
{
  const long shares = (count + most - 1) / most;
  return tw_round_up((count + shares - 1) / shares, unit);
}

TW_FUNCTION inline tw_cells tw_cells_of(const tw_tasks *tasks, long task)
{
  const long across = (tasks->all_columns + tasks->columns - 1) / tasks->columns;
  const long row = task / across * tasks->rows, column = task % across * tasks->columns;
  return (tw_cells){row, tw_min(tasks->rows, tasks->all_rows - row), column,
                    tw_min(tasks->columns, tasks->all_columns - column)};
}

TW_FUNCTION inline long *tw_point(const tw_list *list, long number) { return list->points + number * (list->rank + 1); }

TW_FUNCTION inline void tw_append(tw_list *list, const long *point)
{
  if (list->count == list->capacity) {
    list->capacity = 2 * list->capacity + 256;
    list->points = (long *)tw_scratch(list->slot, list->capacity * (list->rank + 1) * sizeof(long));
  }
  __builtin_memcpy(tw_point(list, list->count++), point, list->rank * sizeof(long));
}

TW_FUNCTION inline void tw_find_runs(const tw_list *list)
{
  for (long number = list->count - 1; number >= 0; number--) {
    long *point = tw_point(list, number), *next = point + list->rank + 1;
    int continues = number + 1 < list->count;
    for (int d = 0; d < list->rank && continues; d++)
      continues = next[d] == point[d] + (d + 1 == list->rank);
    point[list->rank] = continues ? next[list->rank] + 1 : 1;
  }
}

TW_FUNCTION inline void tw_from_first(long *addresses, long count)
{
  while (count--)
    addresses[count] -= addresses[0];
}

/* Clears the last panel if the columns do not fill it: stray denormal numbers would be slow. */
TW_FUNCTION inline void *tw_panels(char *start, long columns, long width, long column_bytes)
{
  if (columns % width)
    __builtin_memset(start + (columns - columns % width) * column_bytes, 0, width * column_bytes);
  return start;
}

TW_FUNCTION inline void tw_cover(tw_register_tile *tile, long rows, long columns)
{
  for (int row = 0; row < TW_TILE_ROWS; row++)
    tile->mask[row] = row < rows ? (1UL << columns) - 1 : 0;
}

/* Points `cells` at each row's values. Returns whether the tile has any. */
TW_FUNCTION inline int tw_open(tw_register_tile *tile, const long *offsets, long width, long bytes)
{
  unsigned long any = 0;
  for (int row = 0; row < TW_TILE_ROWS; row++)
    any |= tile->mask[row];
  for (int row = 0; row < TW_TILE_ROWS && any; row++) {
    if (tile->mask[row] == (1UL << width) - 1 && offsets[width - 1] - offsets[0] == (width - 1) * bytes) {
      char *cells = (char *)(tile->cells[row] = tile->start[row] + offsets[0]);
      for (long ahead = width * bytes; ahead <= 2 * width * bytes; ahead += 64)
        __builtin_prefetch(cells + ahead, 1);
      continue;
    }
    tile->cells[row] = __builtin_memset(tile->spare[row], 0, width * bytes);
    for (unsigned long left = tile->mask[row]; left; left &= left - 1) {
      const int column = __builtin_ctzl(left);
      __builtin_memcpy(tile->spare[row] + column * bytes, tile->start[row] + offsets[column], bytes);
    }
  }
  return any != 0;
}

TW_FUNCTION inline void tw_close(tw_register_tile *tile, const long *offsets, long bytes)
{
  for (int row = 0; row < TW_TILE_ROWS; row++)
    for (unsigned long left = tile->cells[row] == tile->spare[row] ? tile->mask[row] : 0; left; left &= left - 1) {
      const int column = __builtin_ctzl(left);
      __builtin_memcpy(tile->start[row] + offsets[column], tile->spare[row] + column * bytes, bytes);
    }
}
