/* Copies and launches, the same for OpenCL and CUDA. */
#include "gpu.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

TW_FUNCTION void tw_gpu_open(const tw_gpu_module *module, tw_gpu_array *arrays, int count)
{
  tw_driver_load(module);
  for (int a = 0; a < count; a++)
    for (int d = 0; d < arrays[a].host->rank; d++)
      arrays[a].used[d] = TW_NO_RANGE;
}

TW_FUNCTION void tw_gpu_allocate(tw_gpu_array *arrays, int count)
{
  for (tw_gpu_array *array = arrays; array < arrays + count; array++) {
    array->bytes = array->host->bytes;
    for (int d = array->host->rank - 1; d >= 0; d--) {
      const long length = tw_gpu_count(array->used[d]);
      array->stride[d] = array->bytes / array->host->bytes;
      if (__builtin_mul_overflow(array->bytes, tw_max(length, 1), &array->bytes)) {
        fprintf(stderr, "tilewright: the device has too little memory for %s\n", array->name);
        exit(1);
      }
      array->origin += length ? array->used[d].first * array->stride[d] : 0;
    }
    array->buffer = tw_driver_allocate(array->bytes, array->name);
  }
}

struct tw_gpu_copying {
  const tw_gpu_array *array;
  int to_device, is_scattered;
  char *start;        /* the first run, on the host */
  long offset, bytes; /* the same on the device, and the length of all runs */
  char *mirror;       /* the device's layout on the host; null while the runs are only measured */
};

TW_FUNCTION void tw_gpu_run(tw_gpu_copying *copying, const long *subscripts, long count)
{
  if (count <= 0)
    return;
  const tw_array *host = copying->array->host;
  const long size = host->bytes, step = host->rank && count > 1 ? host->stride[host->rank - 1] * size : size;
  char *address = tw_address(host, subscripts);
  long offset = -copying->array->origin;
  for (int d = 0; d < host->rank; d++)
    offset += subscripts[d] * copying->array->stride[d];
  offset *= size;
  if (!copying->mirror) {
    if (!copying->bytes)
      copying->start = address, copying->offset = offset;
    copying->is_scattered |= step != size || offset != copying->offset + copying->bytes ||
                             (unsigned long)address != (unsigned long)copying->start + copying->bytes;
    copying->bytes += count * size;
    return;
  }
  const long piece = step == size ? count : 1;
  for (long done = 0; done < count; done += piece) {
    char *theirs = address + done * step, *ours = copying->mirror + offset + done * size;
    memcpy(copying->to_device ? ours : theirs, copying->to_device ? theirs : ours, piece * size);
  }
}

/* Makes one transfer, and touches no element on the host but the listed ones. */
TW_FUNCTION void tw_gpu_copy(const tw_gpu_array *array, tw_gpu_lister *lister, const long *size, int to_device)
{
  tw_gpu_copying copying = {.array = array, .to_device = to_device};
  lister(size, &copying);
  if (!copying.is_scattered) {
    if (copying.bytes)
      tw_driver_copy(array->buffer, copying.offset, copying.start, copying.bytes, to_device);
    return;
  }
  if (!(copying.mirror = calloc(array->bytes, 1))) {
    fprintf(stderr, "tilewright: the host has too little memory to copy %s\n", array->name);
    exit(1);
  }
  if (to_device)
    lister(size, &copying);
  tw_driver_copy(array->buffer, 0, copying.mirror, array->bytes, to_device);
  if (!to_device)
    lister(size, &copying);
  free(copying.mirror);
}

TW_FUNCTION void tw_gpu_copy_in(const tw_gpu_array *array, tw_gpu_lister *lister, const long *size)
{
  tw_gpu_copy(array, lister, size, 1);
}

TW_FUNCTION void tw_gpu_copy_out(const tw_gpu_array *array, tw_gpu_lister *lister, const long *size)
{
  tw_gpu_copy(array, lister, size, 0);
}

TW_FUNCTION void tw_gpu_launch(const tw_gpu_kernel *kernel, const long *tiles, int buffer_count, void *const *buffers,
                               int integer_count, const long *integers)
{
  void *arguments[TW_GPU_ARGUMENTS];
  long blocks[3];
  for (int axis = 0; axis < 3; axis++)
    if (!(blocks[axis] = tw_min(tiles[axis], TILEWRIGHT_GRID_LIMIT)))
      return;
  for (int a = 0; a < buffer_count; a++)
    arguments[a] = (void *)&buffers[a];
  for (int a = 0; a < integer_count; a++)
    arguments[buffer_count + a] = (void *)&integers[a];
  tw_driver_launch(kernel, blocks, buffer_count + integer_count, arguments);
}

TW_FUNCTION void tw_gpu_close(tw_gpu_array *arrays, int count)
{
  tw_driver_finish();
  for (int a = 0; a < count; a++)
    tw_driver_free(arrays[a].buffer);
}
