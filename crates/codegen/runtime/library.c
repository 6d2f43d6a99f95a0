/* The caller's blocks are used where they are, unless a rank needs room for a halo. */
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

/* Copies between the caller's dense block and this rank's storage. */
TW_FUNCTION void tw_copy_block(const tw_context *context, int a, void *block, tw_copy_direction direction)
{
  tw_copier copier = {context, a, NULL, block, direction, NULL};
  tw_copy_owned(&copier, tw_holder(context, a), context->arrays[a].used);
}

/* Gives an array storage with the caller's values. Returns 0 if there is no memory. */
TW_FUNCTION int tw_take_block(tw_context *context, int a, void *block, int is_given)
{
  tw_find_held(context, a);
  if (is_given && !context->homes[a].windowed) {
    tw_lay_out(&context->arrays[a], context->homes[a].held, block);
    return 1;
  }
  if (!tw_allocate_held(context, a))
    return 0;
  if (is_given)
    tw_copy_block(context, a, block, TW_FROM_BUFFER);
  return 1;
}

/* Leaves the results in the caller's block. Those of an array that every rank has a copy of come from rank 0. */
TW_FUNCTION void tw_return_block(const tw_context *context, int a, char *block)
{
  const tw_array *array = &context->arrays[a];
  if (context->homes[a].windowed)
    tw_copy_block(context, a, block, TW_TO_BUFFER);
  if (tw_holder(context, a) != TW_ANY_OWNER)
    return;
  const long bytes = array->bytes * tw_count_owned(context, a, TW_ANY_OWNER, array->used);
  for (long done = 0; done < bytes; done += TILEWRIGHT_MESSAGE_LIMIT) {
    const long part = tw_min(bytes - done, TILEWRIGHT_MESSAGE_LIMIT);
    TW_MPI(MPI_Bcast(block + done, part, MPI_BYTE, 0, context->transport->communicator));
  }
}

TW_FUNCTION int tw_call(tw_context context, void *const *blocks, const int *is_given, void (*compute)(tw_context *))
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
    has_memory = tw_take_block(&context, a, blocks[a], is_given[a]);
  const int all_have_memory = tw_first_failure(&context, has_memory) < 0;
  if (all_have_memory) {
    compute(&context);
    for (int a = 0; a < context.count; a++)
      if (is_given[a] && context.arrays[a].written)
        tw_return_block(&context, a, blocks[a]);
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
