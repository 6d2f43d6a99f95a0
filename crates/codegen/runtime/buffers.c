/* Buffers for packed operands, and for a thread's copies of arrays. */
#include "buffers.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A program that is not linked with the threads' library has no threads that could end. */
#pragma weak pthread_key_create
#pragma weak pthread_key_delete
#pragma weak pthread_setspecific

/* A thread keeps its buffers until it ends, since fresh pages would cost more than a small block's work. */
static __thread struct tw_scratch_buffer {
  char *memory, *start;
  long bytes;
} tw_buffers[TW_BUFFERS];

static pthread_key_t tw_buffers_key;
static int tw_has_buffers_key;

TW_FUNCTION void tw_free_buffers(void *buffers)
{
  for (int slot = 0; slot < TW_BUFFERS; slot++)
    free(((struct tw_scratch_buffer *)buffers)[slot].memory);
  memset(buffers, 0, sizeof tw_buffers);
}

__attribute__((constructor(101))) static void tw_open_buffers(void)
{
  tw_has_buffers_key = pthread_key_create && pthread_setspecific && !pthread_key_create(&tw_buffers_key, tw_free_buffers);
}

/* A library that is unloaded must not leave its function behind for threads to call. */
__attribute__((destructor(101))) static void tw_close_buffers(void)
{
  if (tw_has_buffers_key && pthread_key_delete)
    pthread_key_delete(tw_buffers_key);
  tw_has_buffers_key = 0;
  tw_free_buffers(tw_buffers);
}

TW_FUNCTION char *tw_aligned(char *memory, long bytes)
{
  if (!memory) {
    fprintf(stderr, "tilewright: there is no memory for a thread's buffer of %ld bytes\n", bytes);
    exit(1);
  }
  return memory + (-(unsigned long)memory & 63);
}

/* The thread's buffer, aligned for any vector. It keeps its contents when it grows. */
TW_FUNCTION void *tw_scratch(int slot, long bytes)
{
  struct tw_scratch_buffer *buffer = &tw_buffers[slot];
  if (bytes <= buffer->bytes)
    return buffer->start;
  char *memory = (char *)malloc(bytes + 64), *start = tw_aligned(memory, bytes);
  if (buffer->memory)
    memcpy(start, buffer->start, buffer->bytes);
  free(buffer->memory);
  *buffer = (struct tw_scratch_buffer){memory, start, bytes};
  if (tw_has_buffers_key)
    pthread_setspecific(tw_buffers_key, tw_buffers);
  return start;
}

/* Lays a copy out from `start` on, with long rows that begin at cache lines. Returns its bytes. */
TW_FUNCTION long tw_lay_out_copy(tw_array *copy, char *start)
{
  if (tw_is_unused(copy))
    return 0;
  const long line = 64 / copy->bytes;
  long elements = 1, origin = 0;
  for (int d = copy->rank - 1; d >= 0; d--) {
    copy->stride[d] = elements > 4 * line ? (elements + line - 1) / line * line : elements;
    origin += copy->used[d].first * copy->stride[d];
    elements = copy->stride[d] * tw_length(copy->used[d]);
  }
  if (start)
    copy->base = start - origin * copy->bytes;
  return (elements + line - 1) / line * 64;
}

/* A function that a region calls may have a region of its own. */
static __thread int tw_copies_in_use;

/* Gives the used subscripts of the copies storage: the thread's buffer, unless that is taken or would stay huge. */
TW_FUNCTION void tw_allocate_copies(tw_array *copies, int count)
{
  long bytes = 0;
  for (int a = 0; a < count; a++)
    bytes += tw_lay_out_copy(&copies[a], NULL);
  const int is_buffered = tw_copies_in_use++ == 0 && bytes <= 64L << 20;
  char *start = is_buffered ? (char *)tw_scratch(TW_COPIES, bytes + 1)
                            : tw_aligned((char *)(copies->owned = malloc(bytes + 64)), bytes);
  for (int a = 0; a < count; a++)
    start += tw_lay_out_copy(&copies[a], start);
}

TW_FUNCTION void tw_release_copies(tw_array *copies)
{
  tw_copies_in_use--;
  free(copies->owned);
}
