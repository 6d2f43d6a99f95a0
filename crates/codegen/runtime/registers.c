/* Buffers and tasks for register tiles. */
#include "registers.h"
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

/* The thread's buffer, aligned for any vector. It keeps its contents when it grows. */
TW_FUNCTION void *tw_scratch(int slot, long bytes)
{
  struct tw_scratch_buffer *buffer = &tw_buffers[slot];
  if (bytes <= buffer->bytes)
    return buffer->start;
  char *memory = malloc(bytes + 64);
  if (!memory) {
    fprintf(stderr, "tilewright: there is no memory for %ld bytes of packed operands\n", bytes);
    exit(1);
  }
  char *start = memory + (-(unsigned long)memory & 63);
  if (buffer->memory)
    memcpy(start, buffer->start, buffer->bytes);
  free(buffer->memory);
  *buffer = (struct tw_scratch_buffer){memory, start, bytes};
  if (tw_has_buffers_key)
    pthread_setspecific(tw_buffers_key, tw_buffers);
  return start;
}

TW_FUNCTION int tw_threads(void)
{
#ifdef _OPENMP
  extern int omp_get_max_threads(void);
  return omp_get_max_threads();
#else
  return 1;
#endif
}

/* A task packs its columns' operands for itself, so rows are cut only as far as threads need work. */
TW_FUNCTION tw_tasks tw_cut_cells(long rows, long columns, long width, long fitting, int threads)
{
  const long most = tw_max(width, TW_PACKED_COLUMNS(fitting) / width * width);
  tw_tasks tasks = {1, rows, columns, rows, tw_even_share(columns, most, width)};
  const long across = (columns + tasks.columns - 1) / tasks.columns;
  if (threads > 1) {
    const long down = (6 * threads + across - 1) / across;
    tasks.rows = tw_even_share(rows, tw_max(48, (rows + down - 1) / down), TW_TILE_ROWS);
  }
  tasks.count = across * ((rows + tasks.rows - 1) / tasks.rows);
  return tasks;
}
