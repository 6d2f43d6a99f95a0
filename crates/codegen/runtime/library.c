/* The caller's blocks are used where they are, unless a rank needs room for a halo. */
#include "library.h"

#include <mpi.h>
#include <stdlib.h>

TW_FUNCTION int tw_count_ranks(const void *communicator)
{
  const MPI_Comm all = *(const MPI_Comm *)communicator;
  int is_started = 0, has_ended = 1, joins_two_groups = 1, ranks = 0;
  if (MPI_Initialized(&is_started) != MPI_SUCCESS || !is_started || MPI_Finalized(&has_ended) != MPI_SUCCESS || has_ended)
    return 0;
  if (all == MPI_COMM_NULL || MPI_Comm_test_inter(all, &joins_two_groups) != MPI_SUCCESS || joins_two_groups)
    return 0;
  return MPI_Comm_size(all, &ranks) == MPI_SUCCESS ? ranks : 0;
}

TW_FUNCTION long tw_list_owned(tw_team team, int array, int d, long *subscripts)
{
  long count = -1;
  if (0 <= array && array < team.count && 0 <= d && d < team.arrays[array].rank) {
    count = 0;
    TW_EACH_OWNED(part, &team, array, d, tw_holder(&team, array), team.arrays[array].used[d])
      for (long subscript = part.first; subscript <= part.last; subscript++, count++)
        if (subscripts)
          subscripts[count] = subscript;
  }
  tw_dissolve(&team);
  return count;
}

TW_FUNCTION void tw_copy_block(const tw_team *team, int a, void *block, int inwards)
{
  tw_copier copier = {team, &(tw_view){.array = a}, NULL, block, inwards};
  tw_walk(team, a, tw_holder(team, a), team->arrays[a].used, tw_copy_run, &copier);
}

TW_FUNCTION int tw_call(tw_team team, void *const *blocks, const int *is_given, void (*compute)(tw_team *))
{
  /* The caller's own messages cannot meet ours. */
  MPI_Comm all;
  if (MPI_Comm_dup(team.post->all, &all) != MPI_SUCCESS) {
    tw_dissolve(&team);
    return 4;
  }
  struct tilewright_run *const outer_job = tw_job;
  tw_job = tw_checked(calloc(1, sizeof *tw_job));
  tw_start_record(team.post->all = all);
  int holds = 1;
  for (int a = 0; a < team.count && holds; a++) {
    tw_find_held(&team, a);
    if (is_given[a] && !team.homes[a].windowed)
      tw_lay_out(&team.arrays[a], team.homes[a].held, blocks[a]);
    else if ((holds = tw_hold(&team, a)) && is_given[a])
      tw_copy_block(&team, a, blocks[a], 1);
  }
  holds = tw_first_failure(&team, holds) < 0;
  if (holds)
    compute(&team);
  for (int a = 0; a < team.count && holds; a++) {
    const tw_array *array = &team.arrays[a];
    if (!is_given[a] || !array->written)
      continue;
    if (team.homes[a].windowed)
      tw_copy_block(&team, a, blocks[a], 0);
    const long bytes = tw_holder(&team, a) < 0 ? array->bytes * tw_count_owned(&team, a, -1, array->used) : 0;
    for (long done = 0; done < bytes; done += TILEWRIGHT_MESSAGE_LIMIT)
      TW_MPI(MPI_Bcast((char *)blocks[a] + done, tw_min(bytes - done, TILEWRIGHT_MESSAGE_LIMIT), MPI_BYTE, 0, all));
  }
  tw_release(team.arrays, team.count);
  tw_dissolve(&team);
  tw_report(all);
  TW_MPI(MPI_Comm_free(&all));
  free(tw_job);
  tw_job = outer_job;
  return holds ? 0 : 3;
}
