/* The start and the end of a region on a rank: its context, and storage for its part of each array. */
#include "context.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Gives the template's grid its shape, if that was left open, and numbers its ranks. */
TW_FUNCTION void tw_arrange_ranks(tw_template *grid, int ranks)
{
  if (!grid->shape[0])
    tw_choose_shape(grid->shape, grid->axes, ranks);
  long stride = 1;
  for (int step = 0; step < grid->axes; step++) {
    const int axis = grid->column_major ? step : grid->axes - 1 - step;
    grid->stride[axis] = stride;
    stride *= grid->shape[axis];
  }
}

/* Widens the reach of the array's template to all elements that the region uses. */
TW_FUNCTION void tw_cover_array(tw_context *context, int a)
{
  tw_array *array = &context->arrays[a];
  tw_template *grid = tw_template_of(context, a);
  if (!array->rank)
    array->used[0] = (tw_range){0, 0};
  for (int d = 0; d < array->rank; d++) {
    const int axis = tw_axis_of(&context->homes[a], d);
    const tw_range used = array->used[d];
    context->homes[a].held[d] = TW_NO_RANGE;
    if (axis >= 0 && !tw_is_unused(array))
      tw_reach(&grid->reach[axis], tw_cell(grid, axis, used.first), tw_cell(grid, axis, used.last));
  }
}

/* `communicator` points to an MPI_Comm, or is null for all ranks. The homes and the templates are copied. */
/* If GCC 12.2 sees the table of homes, it copies `1, 1, 0, 0, ..` as all ones under AVX-512 (its bug 108599). */
TW_LOOPS tw_context tw_create_context(const void *communicator, const long *size, tw_array *arrays,
                                      const tw_home *homes, int count, const tw_template *templates,
                                      int template_count)
{
  tw_context context = {.size = size, .arrays = arrays, .count = count};
  context.transport = (struct tw_transport *)tw_checked(calloc(1, sizeof *context.transport));
  context.transport->communicator = communicator ? *(const MPI_Comm *)communicator : MPI_COMM_WORLD;
  TW_MPI(MPI_Comm_rank(context.transport->communicator, &context.rank));
  TW_MPI(MPI_Comm_size(context.transport->communicator, &context.ranks));
  context.homes = (tw_home *)tw_memory(count * sizeof *homes);
  memcpy(context.homes, homes, count * sizeof *homes);
  context.templates = (tw_template *)tw_memory(template_count * sizeof *templates);
  memcpy(context.templates, templates, template_count * sizeof *templates);
  for (int id = 0; id < template_count; id++) {
    tw_arrange_ranks(&context.templates[id], context.ranks);
    memcpy(context.templates[id].ends, templates[id].span, sizeof templates->span);
  }
  for (int a = 0; a < count; a++)
    tw_cover_array(&context, a);
  return context;
}

/* Touching small fresh pages would take longer than receiving their contents. */
TW_FUNCTION void tw_ask_for_huge_pages(const void *memory, unsigned long bytes)
{
#ifdef MADV_HUGEPAGE
  const unsigned long page = 2 << 20;
  const unsigned long start = ((unsigned long)memory + page - 1) & -page;
  const unsigned long end = ((unsigned long)memory + bytes) & -page;
  if (memory && start < end)
    madvise((void *)start, end - start, MADV_HUGEPAGE);
#else
  (void)memory, (void)bytes;
#endif
}

/* On a ring the storage reaches to the far end, and takes no memory as long as nothing touches the gap. So only what
 * lies between the rank's own first and last element gets huge pages, and only if most of that is its own. */
TW_FUNCTION void tw_ask_for_huge_pages_if_dense(const tw_context *context, int a)
{
  const tw_array *array = &context->arrays[a];
  const long owned = tw_count_owned(context, a, tw_holder(context, a), array->used);
  long first[TW_MOST_DIMENSIONS], last[TW_MOST_DIMENSIONS];
  if (!owned || !array->rank)
    return;
  for (int d = 0; d < array->rank; d++) {
    tw_range own = TW_NO_RANGE;
    TW_EACH_OWNED(part, context, a, d, tw_holder(context, a), array->used[d])
      tw_reach(&own, part.first, part.last);
    first[d] = own.first;
    last[d] = own.last;
  }
  const char *start = tw_locate(context, a, first);
  const long bytes = tw_locate(context, a, last) - start;
  if (bytes < 3 * owned * array->bytes / 2)
    tw_ask_for_huge_pages(start, bytes);
}

/* Rows or planes that lie a multiple of 1 kB apart compete for the same few sets of a cache, which can halve the speed
 * of a stencil. So such a row gets one more cache line, and such a plane one more row. */
TW_FUNCTION void tw_pad_against_conflicts(tw_array *box)
{
  enum { TW_CONFLICTING_BYTES = 1024, TW_LINE_BYTES = 64, TW_FEWEST_PADDED = 16 };
  long inner_bytes = box->bytes;
  for (int d = box->rank - 1; d > box->pointers; d--) {
    const long length = tw_length(box->used[d]);
    if (length >= TW_FEWEST_PADDED && inner_bytes % TW_CONFLICTING_BYTES * length % TW_CONFLICTING_BYTES == 0)
      box->used[d].last += tw_max(1, TW_LINE_BYTES / inner_bytes);
    if (__builtin_mul_overflow(inner_bytes, tw_length(box->used[d]), &inner_bytes) || !inner_bytes)
      return;
  }
}

/* Gives this rank storage for the array's `held` ranges. Returns 0 if there is none. */
TW_FUNCTION int tw_allocate_held(tw_context *context, int a)
{
  tw_array *array = &context->arrays[a];
  const tw_range *held = context->homes[a].held;
  tw_array local = *array;
  memcpy(local.used, held, sizeof local.used);
  tw_pad_against_conflicts(&local);
  if (!tw_allocate(&local))
    return 0;
  memcpy(local.used, array->used, sizeof local.used);
  *array = local;
  tw_ask_for_huge_pages_if_dense(context, a);
  return 1;
}

/* All ranks call it, and all learn the lowest rank that has not succeeded, or else -1. */
TW_FUNCTION int tw_first_failure(const tw_context *context, int succeeded)
{
  int rank = succeeded ? context->ranks : context->rank;
  TW_MPI(MPI_Allreduce(MPI_IN_PLACE, &rank, 1, MPI_INT, MPI_MIN, context->transport->communicator));
  return rank < context->ranks ? rank : -1;
}

/* All ranks call it. Ends the job unless all have their memory. */
TW_FUNCTION void tw_require_memory(const tw_context *context, int has_memory)
{
  const int failure = tw_first_failure(context, has_memory);
  if (failure < 0)
    return;
  if (context->rank == 0)
    fprintf(stderr, "tilewright: rank %d has no memory for its part of the arrays\n", failure);
  tw_finish();
  exit(1);
}

/* All ranks call it. It allocates the arrays that have no base yet. */
TW_FUNCTION void tw_need_storage(tw_context *context)
{
  int has_memory = 1;
  for (int a = 0; a < context->count && has_memory; a++)
    if (!context->arrays[a].base) {
      tw_find_held(context, a);
      has_memory = tw_allocate_held(context, a);
    }
  tw_require_memory(context, has_memory);
}

/* Ends the job unless it has so many ranks. */
TW_FUNCTION void tw_need_ranks(const tw_context *context, long ranks)
{
  if (ranks == context->ranks)
    return;
  if (context->rank == 0)
    fprintf(stderr, "tilewright: this program was compiled for %ld ranks and started on %d\n", ranks, context->ranks);
  tw_finish();
  exit(1);
}

/* Frees the context. The arrays stay. */
TW_FUNCTION void tw_dissolve(tw_context *context)
{
  tw_close_transport(context->transport);
  free(context->neighbours);
  free(context->interiors);
  free(context->homes);
  free(context->templates);
  tw_switch_to(TW_ELSEWHERE);
}
