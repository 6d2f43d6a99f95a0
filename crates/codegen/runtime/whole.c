/* Each visit is a small phase over all arrays. */
#include "whole.h"

#include <mpi.h>

/* Rank 0 fetches about so many elements at a time. */
enum { TW_ELEMENTS_AT_ONCE = 1 << 16 };

/* Beyond any subscript. */
#define TW_FAR (1L << 60)

/* Runs a phase that has one view to fetch, or none. A profile leaves it out, and shows the kernel alone. */
TW_FUNCTION void tw_visit(tw_context *context, const tw_phase *phase, const long *iteration)
{
  const int profiled = tw_job->profiled;
  tw_switch_to(TW_ELSEWHERE);
  tw_job->profiled = 0;
  tw_boxes *boxes[1];
  const tw_execution now = tw_start_phase(context, phase, iteration, boxes);
  if (phase->views)
    tw_fetch_view(&now, 0);
  tw_wait_for_receives(context);
  tw_compute_blocks(&now);
  if (phase->views)
    tw_release_view(&now, 0);
  tw_wait_for_old_sends(context);
  tw_wait_for_sends(context);
  /* A rank that is late from here would count as one that the kernel waits for. */
  if (profiled)
    TW_MPI(MPI_Barrier(context->transport->communicator));
  tw_job->profiled = profiled;
}

TW_FUNCTION void tw_for_own(tw_context *context, int array, tw_work *work)
{
  tw_operand operands[context->count];
  for (int a = 0; a < context->count; a++)
    operands[a] = (tw_operand){TW_IN_PLACE, a};
  const tw_phase phase = {.template_id = context->homes[array].template_id, .work = work,
                          .operand_count = context->count, .operands = operands};
  tw_visit(context, &phase, NULL);
}

/* The box of whole rows for the block that has cell 0, which is rank 0's. The others get none. */
TW_FUNCTION void tw_widen_to_rows(const long *size, const long *rows, const tw_range *block, tw_range *box)
{
  (void)size;
  if (block->first > 0)
    return;
  box[0] = (tw_range){rows[0], rows[1]};
  for (int d = 1; d < TW_MOST_DIMENSIONS; d++)
    box[d] = (tw_range){-TW_FAR, TW_FAR};
}

TW_FUNCTION void tw_for_rows(tw_context *context, int array, tw_work *work)
{
  const tw_range all = context->arrays[array].used[0];
  const long elements = tw_count_owned(context, array, TW_ANY_OWNER, context->arrays[array].used);
  if (!elements)
    return;
  const long rows = tw_max(1, TW_ELEMENTS_AT_ONCE / (elements / tw_length(all)));
  tw_operand operands[context->count];
  for (int a = 0; a < context->count; a++)
    operands[a] = (tw_operand){TW_IN_PLACE, a};
  operands[array] = (tw_operand){TW_IN_VIEW, 0};
  const tw_view view = {.array = array, .widen = tw_widen_to_rows};
  const tw_phase phase = {.work = work, .operand_count = context->count, .operands = operands, .views = &view};
  for (long first = all.first; first <= all.last; first += rows)
    tw_visit(context, &phase, (const long[]){first, tw_min(first + rows - 1, all.last)});
}
