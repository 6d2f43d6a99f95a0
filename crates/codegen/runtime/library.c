/* The caller's blocks are used where they are, unless a rank needs more room for a halo than they have. */
#include "library.h"

#include <mpi.h>
#include <stdlib.h>

enum { TW_CALL_DONE = 0, TW_CALL_NO_MEMORY = 3, TW_CALL_BAD_COMMUNICATOR = 4 };

TW_FUNCTION int tw_count_ranks(const void *communicator)
{
  const MPI_Comm all = *(const MPI_Comm *)communicator;
  int is_started = 0, has_ended = 1, joins_two_groups = 1, ranks = 0;
  if (MPI_Initialized(&is_started) != MPI_SUCCESS || !is_started)
    return 0;
  if (MPI_Finalized(&has_ended) != MPI_SUCCESS || has_ended)
    return 0;
  if (all == MPI_COMM_NULL || MPI_Comm_test_inter(all, &joins_two_groups) != MPI_SUCCESS || joins_two_groups)
    return 0;
  return MPI_Comm_size(all, &ranks) == MPI_SUCCESS ? ranks : 0;
}

TW_FUNCTION long tw_list_owned(tw_context context, int array, int d, long *subscripts)
{
  long count = -1;
  if (0 <= array && array < context.count && 0 <= d && d < context.arrays[array].rank) {
    count = 0;
    TW_EACH_OWNED(part, &context, array, d, tw_holder(&context, array), context.arrays[array].used[d])
      for (long subscript = part.first; subscript <= part.last; subscript++, count++)
        if (subscripts)
          subscripts[count] = subscript;
  }
  tw_dissolve(&context);
  return count;
}

/* The caller's block as a rank's only array, in the local subscripts of its own elements. */
typedef struct {
  tw_array array;
  tw_home home;
  tw_context context;
} tw_as_given;

TW_FUNCTION void tw_describe_block(const tw_context *context, int a, const tw_callers_block *block, tw_as_given *given)
{
  *given = (tw_as_given){context->arrays[a], context->homes[a], *context};
  given->context.arrays = &given->array;
  given->context.homes = &given->home;
  given->home.windowed = 0;
  for (int d = 0; d < given->array.rank; d++)
    given->home.held[d] = TW_NO_RANGE;
  tw_find_held(&given->context, 0);
  tw_lay_out(&given->array, given->home.held, block->first);
  if (!block->stride)
    return;
  given->array.base = block->first;
  for (int d = 0; d < given->array.rank; d++) {
    given->array.stride[d] = block->stride[d];
    if (tw_length(given->home.held[d]))
      given->array.base = (char *)given->array.base - given->home.held[d].first * block->stride[d] * given->array.bytes;
  }
}

typedef struct {
  const tw_context *to, *from;
  int to_array, from_array;
} tw_block_copy;

TW_FUNCTION void tw_copy_block_run(void *state, const long *subscripts, long length)
{
  const tw_block_copy *copy = state;
  const tw_array *to = &copy->to->arrays[copy->to_array], *from = &copy->from->arrays[copy->from_array];
  tw_copy(tw_locate(copy->to, copy->to_array, subscripts), tw_step(to), tw_locate(copy->from, copy->from_array, subscripts),
          tw_step(from), length, to->bytes);
}

TW_FUNCTION void tw_copy_block(const tw_context *context, int a, tw_block_copy copy)
{
  tw_walk(context, a, tw_holder(context, a), context->arrays[a].used, tw_copy_block_run, &copy);
}

/* Whether the block has neighbouring elements side by side, and its ghost cells hold the rank's halo. */
TW_FUNCTION int tw_has_room(const tw_context *context, int a, const tw_callers_block *block, const tw_as_given *given)
{
  const tw_home *home = &context->homes[a];
  const int rank = given->array.rank;
  if (rank && given->array.stride[rank - 1] != 1)
    return 0;
  for (int d = 0; d < rank && home->windowed; d++) {
    const int axis = tw_axis_of(home, d);
    const tw_range own = given->home.held[d];
    if (!block->ghosts || !tw_length(own) || (axis >= 0 && tw_template_of(context, a)->cycle[axis]))
      return 0;
    if (home->held[d].first < own.first - block->ghosts[d] || home->held[d].last > own.last + block->ghosts[d])
      return 0;
  }
  return rank || !home->windowed;
}

/* Gives an array storage with the caller's values. Returns 0 if there is no memory. */
TW_FUNCTION int tw_take_block(tw_context *context, int a, const tw_callers_block *block)
{
  tw_as_given given;
  tw_find_held(context, a);
  if (!block->is_given)
    return tw_allocate_held(context, a);
  tw_describe_block(context, a, block, &given);
  if (tw_has_room(context, a, block, &given)) {
    context->arrays[a] = given.array;
    /* Unlike the array of a program on rank 0, the block is not whole. */
    context->homes[a].is_stale_on_root = 1;
    return 1;
  }
  if (!tw_allocate_held(context, a))
    return 0;
  tw_copy_block(context, a, (tw_block_copy){context, &given.context, a, 0});
  return 1;
}

/* Leaves the results in the caller's block. Those of an array that every rank has a copy of come from rank 0. */
TW_FUNCTION void tw_return_block(const tw_context *context, int a, const tw_callers_block *block)
{
  const tw_array *array = &context->arrays[a];
  tw_as_given given;
  tw_describe_block(context, a, block, &given);
  if (array->owned)
    tw_copy_block(context, a, (tw_block_copy){&given.context, context, 0, a});
  if (tw_holder(context, a) != TW_ANY_OWNER)
    return;
  const long bytes = array->bytes * tw_count_owned(context, a, TW_ANY_OWNER, array->used);
  char *buffer = tw_buffer(bytes);
  tw_copy_owned(&(tw_copier){&given.context, 0, NULL, buffer, TW_TO_BUFFER, NULL}, TW_ANY_OWNER, array->used);
  for (long done = 0; done < bytes; done += TILEWRIGHT_MESSAGE_LIMIT) {
    const long part = tw_min(bytes - done, TILEWRIGHT_MESSAGE_LIMIT);
    TW_MPI(MPI_Bcast(buffer + done, part, MPI_BYTE, 0, context->transport->communicator));
  }
  tw_copy_owned(&(tw_copier){&given.context, 0, NULL, buffer, TW_FROM_BUFFER, NULL}, TW_ANY_OWNER, array->used);
  tw_free_buffer(buffer);
}

TW_FUNCTION int tw_call(tw_context context, const tw_callers_block *blocks, void (*compute)(tw_context *))
{
  /* On a communicator of our own, the caller's messages cannot meet ours. */
  MPI_Comm communicator;
  if (MPI_Comm_dup(context.transport->communicator, &communicator) != MPI_SUCCESS) {
    tw_dissolve(&context);
    return TW_CALL_BAD_COMMUNICATOR;
  }
  context.transport->communicator = communicator;
  struct tilewright_run *const outer_job = tw_job;
  tw_job = tw_checked(calloc(1, sizeof *tw_job));
  const int callers_threads = tw_most_threads();
  tw_share_processors(communicator);
  tw_start_record(communicator);

  int has_memory = 1;
  for (int a = 0; a < context.count && has_memory; a++)
    has_memory = tw_take_block(&context, a, &blocks[a]);
  const int all_have_memory = tw_first_failure(&context, has_memory) < 0;
  if (all_have_memory) {
    compute(&context);
    for (int a = 0; a < context.count; a++)
      if (blocks[a].is_given && context.arrays[a].written)
        tw_return_block(&context, a, &blocks[a]);
  }

  tw_release(context.arrays, context.count);
  tw_dissolve(&context);
  tw_report(communicator);
  TW_MPI(MPI_Comm_free(&communicator));
  free(tw_job);
  tw_job = outer_job;
  tw_set_most_threads(callers_threads);
  return all_have_memory ? TW_CALL_DONE : TW_CALL_NO_MEMORY;
}
