/* Copies and launches, the same for OpenCL and CUDA. */
#include "gpu.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  /* A reduction has at most so many blocks, whatever the device. So its result is the same on all. */
  TW_GPU_MOST_PARTIALS = 1024,
  /* The limits of the narrow kernels count on no more blocks along an axis. */
  TW_GPU_MOST_NARROW_BLOCKS = 65535,
  TW_GPU_SPARES = 16,
  TW_GPU_LARGE_SPARE = 1 << 20
};

TW_FUNCTION void tw_gpu_lacks_memory(const char *whose, const char *name)
{
  fprintf(stderr, "tilewright: the %s has too little memory for %s\n", whose, name);
  exit(1);
}

/* Adds a line to the file that TILEWRIGHT_DEVICE_LOG names, if it names one. */
TW_FUNCTION void tw_gpu_log(const char *event, long amount)
{
  const char *name = getenv("TILEWRIGHT_DEVICE_LOG");
  FILE *file = name ? fopen(name, "a") : NULL;
  if (!file)
    return;
  fprintf(file, "%s %ld\n", event, amount);
  fclose(file);
}

/* Under a name of our own, since <time.h> declares it only for POSIX. Clock 1 is the monotonic one. */
extern int tw_read_clock(int clock, long *seconds_and_nanoseconds) __asm__("clock_gettime");

TW_FUNCTION long tw_gpu_nanoseconds(void)
{
  long now[2];
  tw_read_clock(1, now);
  return now[0] * 1000000000 + now[1];
}

/* When the running region launched its first kernel, or 0. */
static __thread long tw_gpu_first_launch;

TW_FUNCTION void tw_gpu_copy(const tw_gpu_transfer *transfer, int to_device)
{
  tw_gpu_log(to_device ? "in" : "out", transfer->rows * transfer->bytes);
  tw_driver_copy(transfer, to_device);
}

/* To allocate on a device takes longer than a launch, so the buffers of one call are kept for the next. */
static __thread struct tw_gpu_spare {
  void *buffer;
  long bytes;
} tw_gpu_spares[TW_GPU_SPARES];

TW_FUNCTION void tw_gpu_free_spares(long least_bytes)
{
  for (struct tw_gpu_spare *spare = tw_gpu_spares; spare < tw_gpu_spares + TW_GPU_SPARES; spare++)
    if (spare->buffer && spare->bytes >= least_bytes) {
      tw_driver_free(spare->buffer);
      spare->buffer = NULL;
    }
}

TW_FUNCTION void *tw_gpu_buffer(long bytes, const char *name)
{
  for (struct tw_gpu_spare *spare = tw_gpu_spares; spare < tw_gpu_spares + TW_GPU_SPARES; spare++)
    if (spare->buffer && spare->bytes == bytes) {
      void *buffer = spare->buffer;
      spare->buffer = NULL;
      return buffer;
    }
  tw_gpu_free_spares(TW_GPU_LARGE_SPARE);
  return tw_driver_allocate(bytes, name);
}

/* The buffer becomes the newest spare, and pushes the others along until one takes a free place or drops out. */
TW_FUNCTION void tw_gpu_give_back(void *buffer, long bytes)
{
  struct tw_gpu_spare spare = {buffer, bytes};
  for (int next = 0; next < TW_GPU_SPARES && spare.buffer; next++) {
    const struct tw_gpu_spare older = tw_gpu_spares[next];
    tw_gpu_spares[next] = spare;
    spare = older;
  }
  if (spare.buffer)
    tw_driver_free(spare.buffer);
}

#define TW_EACH_GPU_ARRAY(array, call)                                                                                 \
  for (tw_gpu_array *array = (call)->arrays; array < (call)->arrays + (call)->count; array++)

TW_FUNCTION void tw_gpu_open(const tw_gpu_call *call)
{
  tw_driver_load(call->module, TW_NARROW);
  TW_EACH_GPU_ARRAY(array, call) {
    for (int d = 0; d < array->host->rank; d++)
      array->used[d] = TW_NO_RANGE;
    if (array->is_reduced)
      array->partials = tw_gpu_buffer(TW_GPU_MOST_PARTIALS * array->host->bytes, array->name);
  }
}

struct tw_gpu_visitor {
  const tw_gpu_array *array;
  void (*visit)(tw_gpu_visitor *visitor, const long *subscripts, long count);
};

TW_FUNCTION void tw_gpu_run(tw_gpu_visitor *visitor, const long *subscripts, long count)
{
  if (count > 0)
    visitor->visit(visitor, subscripts, count);
}

/* The bytes from one element of a run to the next, on the host. */
TW_FUNCTION long tw_gpu_step(const tw_array *host, long count)
{
  return count > 1 ? host->stride[host->rank - 1] * host->bytes : host->bytes;
}

/* A copy between the user's array and a packed one. */
typedef struct {
  tw_gpu_visitor visitor;
  int to_device, is_scattered;
  char *start;        /* the first run, on the host */
  long offset, bytes; /* the same on the device, and the length of all runs */
  char *packed;       /* the device's layout on the host; null while the runs are only measured */
} tw_gpu_packer;

TW_FUNCTION void tw_gpu_pack_run(tw_gpu_visitor *visitor, const long *subscripts, long count)
{
  tw_gpu_packer *packer = (tw_gpu_packer *)visitor;
  const tw_array *host = visitor->array->host;
  const long size = host->bytes, step = tw_gpu_step(host, count);
  char *address = tw_address(host, subscripts);
  long offset = -visitor->array->origin;
  for (int d = 0; d < host->rank; d++)
    offset += subscripts[d] * visitor->array->stride[d];
  offset *= size;
  if (!packer->packed) {
    if (!packer->bytes)
      packer->start = address, packer->offset = offset;
    packer->is_scattered |= step != size || offset != packer->offset + packer->bytes ||
                            (unsigned long)address != (unsigned long)packer->start + packer->bytes;
    packer->bytes += count * size;
    return;
  }
  const long piece = step == size ? count : 1;
  for (long done = 0; done < count; done += piece) {
    char *theirs = address + done * step, *ours = packer->packed + offset + done * size;
    memcpy(packer->to_device ? ours : theirs, packer->to_device ? theirs : ours, piece * size);
  }
}

/* Makes one transfer, and touches no element on the host but the listed ones. */
TW_FUNCTION void tw_gpu_copy_packed(const tw_gpu_array *array, tw_gpu_lister *lister, const long *size, int to_device)
{
  tw_gpu_packer packer = {{array, tw_gpu_pack_run}, .to_device = to_device};
  lister(size, &packer.visitor);
  if (!packer.is_scattered) {
    if (packer.bytes)
      tw_gpu_copy(&(tw_gpu_transfer){array->buffer, packer.offset, packer.start, packer.bytes, 1, 0}, to_device);
    return;
  }
  if (!(packer.packed = calloc(array->packed_bytes, 1)))
    tw_gpu_lacks_memory("host", array->name);
  if (to_device)
    lister(size, &packer.visitor);
  tw_gpu_copy(&(tw_gpu_transfer){array->buffer, 0, packer.packed, array->packed_bytes, 1, 0}, to_device);
  if (!to_device)
    lister(size, &packer.visitor);
  free(packer.packed);
}

/* Gives the box of the used subscripts a dense buffer, and copies in what the region reads. */
TW_FUNCTION void tw_gpu_pack(tw_gpu_array *array, const long *size)
{
  if (array->is_argument)
    return;
  long bytes = array->host->bytes;
  for (int d = array->host->rank - 1; d >= 0; d--) {
    const long length = tw_gpu_count(array->used[d]);
    array->stride[d] = bytes / array->host->bytes;
    if (__builtin_mul_overflow(bytes, tw_max(length, 1), &bytes))
      tw_gpu_lacks_memory("device", array->name);
    array->origin += length ? array->used[d].first * array->stride[d] : 0;
  }
  array->packed_bytes = bytes;
  array->buffer = tw_gpu_buffer(bytes, array->name);
  if (array->copied_in)
    tw_gpu_copy_packed(array, array->copied_in, size, 1);
}

TW_FUNCTION void tw_gpu_copy_in(const tw_gpu_call *call)
{
  TW_EACH_GPU_ARRAY(array, call)
    tw_gpu_pack(array, call->size);
}

/* Waits for the kernels, and copies out what they wrote to packed arrays. */
TW_FUNCTION void tw_gpu_unpack(const tw_gpu_call *call)
{
  tw_driver_finish();
  if (tw_gpu_first_launch)
    tw_gpu_log("kernels", tw_gpu_nanoseconds() - tw_gpu_first_launch);
  tw_gpu_first_launch = 0;
  TW_EACH_GPU_ARRAY(array, call) {
    if (array->packed_bytes && array->copied_out)
      tw_gpu_copy_packed(array, array->copied_out, call->size, 0);
    if (array->packed_bytes)
      tw_gpu_give_back(array->buffer, array->packed_bytes);
    if (array->partials)
      tw_gpu_give_back(array->partials, TW_GPU_MOST_PARTIALS * array->host->bytes);
  }
}

TW_FUNCTION void tw_gpu_copy_out(const tw_gpu_call *call)
{
  tw_gpu_unpack(call);
  tw_gpu_free_spares(0);
}

/* Whether the offset of each element, and each part of that sum, fits an `int`. */
TW_FUNCTION int tw_gpu_has_narrow_offsets(const tw_gpu_array *array)
{
  double most = labs(array->origin);
  for (int d = 0; d < array->host->rank; d++)
    if (tw_gpu_count(array->used[d]))
      most += (double)tw_max(labs(array->used[d].first), labs(array->used[d].last)) * labs(array->stride[d]);
  return most <= __INT_MAX__;
}

TW_FUNCTION tw_gpu_width tw_gpu_choose_width(const tw_gpu_call *call, const tw_gpu_kernel *kernel, const long *blocks,
                                             int index_count, const long *indices)
{
  int is_narrow = kernel->narrow_limit > 0;
#ifdef TILEWRIGHT_WIDE_INDICES
  is_narrow = 0;
#endif
  for (int axis = 0; axis < 3; axis++)
    is_narrow &= blocks[axis] <= TW_GPU_MOST_NARROW_BLOCKS;
  for (int next = 0; next < index_count; next++)
    is_narrow &= -kernel->narrow_limit < indices[next] && indices[next] < kernel->narrow_limit;
  TW_EACH_GPU_ARRAY(array, call)
    is_narrow &= tw_gpu_has_narrow_offsets(array);
  return is_narrow ? TW_NARROW : TW_WIDE;
}

/* Halves the longest axis of the grid until there is room for each block's partial result. */
TW_FUNCTION void tw_gpu_limit_partials(long *blocks)
{
  while ((double)blocks[0] * blocks[1] * blocks[2] > TW_GPU_MOST_PARTIALS) {
    const int longer = blocks[1] > blocks[0];
    const int longest = blocks[2] > blocks[longer] ? 2 : longer;
    blocks[longest] = (blocks[longest] + 1) / 2;
  }
}

TW_FUNCTION long tw_gpu_launch(const tw_gpu_call *call, int number, const long *tiles, int value_count,
                               const tw_gpu_value *values, int layout_count, const long *layouts, int index_count,
                               const long *indices)
{
  const tw_gpu_kernel *kernel = &call->module->kernels[number];
  long blocks[3];
  for (int axis = 0; axis < 3; axis++)
    if (!(blocks[axis] = tw_min(tiles[axis], TILEWRIGHT_GRID_LIMIT)))
      return 0;
  if (kernel->leaves_partials)
    tw_gpu_limit_partials(blocks);
  const tw_gpu_width width = tw_gpu_choose_width(call, kernel, blocks, index_count, indices);
  if (width == TW_WIDE)
    tw_driver_load(call->module, TW_WIDE);

  tw_gpu_value arguments[TW_GPU_ARGUMENTS];
  int narrowed[TW_GPU_ARGUMENTS];
  int count = 0;
  for (; count < value_count; count++)
    arguments[count] = values[count];
  for (int next = 0; next < layout_count + index_count; next++, count++) {
    const long *integer = next < layout_count ? &layouts[next] : &indices[next - layout_count];
    narrowed[count] = (int)*integer;
    arguments[count] = width == TW_WIDE ? (tw_gpu_value){integer, sizeof(long)} : (tw_gpu_value){&narrowed[count], sizeof(int)};
  }
  if (!tw_gpu_first_launch)
    tw_gpu_first_launch = tw_gpu_nanoseconds();
  tw_driver_launch(kernel, width, blocks, count, arguments);
  return blocks[0] * blocks[1] * blocks[2];
}
