/* Arrays on a device, and launches. */
#include "arrays.h"
#include "driver.h"

/* The most blocks along an axis. Each block of a larger grid takes several tiles. */
#ifndef TILEWRIGHT_GRID_LIMIT
#define TILEWRIGHT_GRID_LIMIT 65535
#endif

/* The box of the used subscripts, densely: an element is at its subscripts times `stride`, less `origin`. */
typedef struct {
  const char *name;
  const tw_array *host;
  tw_range used[TW_MOST_DIMENSIONS];
  long stride[TW_MOST_DIMENSIONS], origin, bytes;
  void *buffer;
} tw_gpu_array;

/* A lister calls tw_gpu_run for each run of the elements to copy, along the last dimension. */
typedef struct tw_gpu_copying tw_gpu_copying;
typedef void tw_gpu_lister(const long *size, tw_gpu_copying *copying);

TW_FUNCTION inline long tw_gpu_count(tw_range range)
{
  return range.first <= range.last ? range.last - range.first + 1 : 0;
}

/* How many of the tiles that start at multiples of `size` meet the range. */
TW_FUNCTION inline long tw_gpu_tiles(tw_range range, long size)
{
  return range.first <= range.last ? tw_floor_div(range.last, size) - tw_floor_div(range.first, size) + 1 : 0;
}

TW_FUNCTION void tw_gpu_open(const tw_gpu_module *module, tw_gpu_array *arrays, int count);
TW_FUNCTION void tw_gpu_allocate(tw_gpu_array *arrays, int count);
TW_FUNCTION void tw_gpu_run(tw_gpu_copying *copying, const long *subscripts, long count);
TW_FUNCTION void tw_gpu_copy_in(const tw_gpu_array *array, tw_gpu_lister *lister, const long *size);
TW_FUNCTION void tw_gpu_copy_out(const tw_gpu_array *array, tw_gpu_lister *lister, const long *size);
TW_FUNCTION void tw_gpu_launch(const tw_gpu_kernel *kernel, const long *tiles, int buffer_count, void *const *buffers,
                               int integer_count, const long *integers);
TW_FUNCTION void tw_gpu_close(tw_gpu_array *arrays, int count);
