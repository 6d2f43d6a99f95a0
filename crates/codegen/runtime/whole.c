/* Both are phases over all arrays. */
#include "whole.h"

/* A profile shows the kernel alone. */
TW_FUNCTION void tw_execute_unrecorded(tw_team *team, const tw_phase *phase, const long *when)
{
  const int profiled = tw_job->profiled;
  tw_switch_to(TW_ELSEWHERE);
  tw_job->profiled = 0;
  tw_execute(team, phase, when);
  tw_conclude(team);
  tw_job->profiled = profiled;
}

TW_FUNCTION void tw_for_own(tw_team *team, int array, tw_work *work)
{
  int slots[team->count];
  for (int a = 0; a < team->count; a++)
    slots[a] = a;
  tw_execute_unrecorded(team, &(tw_phase){.on = team->homes[array].on, .work = work, .slots = team->count, .slot = slots}, NULL);
}

TW_FUNCTION void tw_widen_to_rows(const long *size, const long *when, const tw_range *block, tw_range *box)
{
  (void)size;
  for (int d = 0; d < TW_MOST_DIMENSIONS && block->first <= 0; d++)
    box[d] = d ? (tw_range){-TW_FAR, TW_FAR} : (tw_range){when[0], when[1]};
}

TW_FUNCTION void tw_for_rows(tw_team *team, int array, tw_work *work)
{
  const tw_range all = team->arrays[array].used[0];
  const long elements = tw_count_owned(team, array, -1, team->arrays[array].used);
  const long rows = elements ? tw_max(1, (1 << 16) / (elements / tw_length(all))) : 0;
  int slots[team->count];
  for (int a = 0; a < team->count; a++)
    slots[a] = a == array ? -1 : a;
  const tw_view view = {.array = array, .widen = tw_widen_to_rows};
  const tw_phase phase = {.work = work, .slots = team->count, .slot = slots, .views = 1, .view = &view};
  for (long first = all.first; rows && first <= all.last; first += rows)
    tw_execute_unrecorded(team, &phase, (const long[]){first, tw_min(first + rows - 1, all.last)});
}
