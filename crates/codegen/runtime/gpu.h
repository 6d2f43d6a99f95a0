/* Arrays on a device, and launches. */
#include "arrays.h"
#include "driver.h"

/* The most blocks along an axis. Each block of a larger grid takes several tiles. */
#ifndef TILEWRIGHT_GRID_LIMIT
#define TILEWRIGHT_GRID_LIMIT 65535
#endif

/* A lister calls tw_gpu_run for each run of some elements, along the last dimension. */
typedef struct tw_gpu_visitor tw_gpu_visitor;
typedef void tw_gpu_lister(const long *size, tw_gpu_visitor *visitor);

/* An element is in `buffer` at its subscripts times `stride`, less `origin`. */
typedef struct {
  const char *name;
  const tw_array *host;
  tw_gpu_lister *copied_in, *copied_out;
  int is_argument; /* a scalar that is only read, which each kernel gets as a value */
  int is_reduced;  /* a scalar into which whole kernels reduce */
  int kind;        /* the least need of host code that includes it */
  tw_range used[TW_MOST_DIMENSIONS];
  long stride[TW_MOST_DIMENSIONS], origin;
  void *buffer, *partials;
  long packed_bytes; /* if the buffer holds just the box of the used subscripts, for this call alone */
} tw_gpu_array;

/* One run of a region. */
typedef struct {
  const tw_gpu_module *module;
  tw_gpu_array *arrays;
  int count;
  const long *size;
  int size_count;
} tw_gpu_call;

#define TW_BUFFER(buffer) {&(buffer), sizeof(void *)}
#define TW_SCALAR(array) {(array).host->base, (array).host->bytes}
/* With this, a kernel divides 32-bit numbers by multiplying them. */
#define TW_INVERSE(divisor) {&(unsigned long){(1UL << 63) / tw_max(divisor, 1) + 1}, sizeof(long)}

TW_FUNCTION inline long tw_gpu_count(tw_range range)
{
  return range.first <= range.last ? range.last - range.first + 1 : 0;
}

/* How many of the tiles that start at multiples of `size` meet the range. */
TW_FUNCTION inline long tw_gpu_tiles(tw_range range, long size)
{
  return range.first <= range.last ? tw_floor_div(range.last, size) - tw_floor_div(range.first, size) + 1 : 0;
}

TW_FUNCTION void tw_gpu_open(const tw_gpu_call *call);
TW_FUNCTION void tw_gpu_run(tw_gpu_visitor *visitor, const long *subscripts, long count);
TW_FUNCTION void tw_gpu_copy_in(const tw_gpu_call *call);
/* The kernel gets the values, then the origins and strides, and then the indices. Returns the number of blocks. */
TW_FUNCTION long tw_gpu_launch(const tw_gpu_call *call, int number, const long *tiles, int value_count,
                               const tw_gpu_value *values, int layout_count, const long *layouts, int index_count,
                               const long *indices);
TW_FUNCTION void tw_gpu_copy_out(const tw_gpu_call *call);
