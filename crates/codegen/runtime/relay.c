/* All ranks are in the same round, and know each other's stages. So the views of a round are fetched and written back
 * as those of any execution are. */
#include "relay.h"

#include <stdlib.h>
#include <string.h>

struct tw_relay {
  tw_phase_function *run;
  const tw_template *grid;
  int axis;
  const long **iterations; /* for each position along the axis, or null while it has no stage */
  long rounds;             /* so far */
  long rounds_left;        /* until the last rank has run the newest stage */
  long kept[][TW_MOST_DIMENSIONS]; /* a ring that holds the iterations */
};

TW_FUNCTION const long *tw_iteration_in_relay(const tw_context *context, int rank)
{
  const struct tw_relay *relay = context->relay;
  return relay->iterations[tw_position(relay->grid, relay->axis, rank)];
}

TW_FUNCTION void tw_finish_relay(tw_context *context, tw_phase_function *unless)
{
  struct tw_relay *relay = context->relay;
  if (!relay || relay->run == unless)
    return;
  while (relay->rounds_left > 0)
    relay->run(context, NULL);
  free(relay->iterations);
  free(relay);
  context->relay = NULL;
}

TW_FUNCTION void tw_start_round(tw_execution *now, tw_phase_function *run, int depth, int axis, long direction)
{
  tw_context *context = now->context;
  const long length = tw_grid(now)->shape[axis];
  const long first = direction > 0 ? 0 : length - 1;
  /* Only the stages of one iteration of the outer loops are independent. */
  if (context->relay && now->iteration
      && memcmp(context->relay->iterations[first], now->iteration, (depth - 1) * sizeof *now->iteration))
    tw_finish_relay(context, NULL);
  if (!context->relay) {
    context->relay = (struct tw_relay *)tw_memory(sizeof *context->relay + length * sizeof *context->relay->kept);
    const long **iterations = (const long **)tw_checked(calloc(length, sizeof *iterations));
    *context->relay = (struct tw_relay){.run = run, .grid = tw_grid(now), .axis = axis, .iterations = iterations};
  }
  struct tw_relay *relay = context->relay;

  for (long position = length - 1 - first; position != first; position -= direction)
    relay->iterations[position] = relay->iterations[position - direction];
  relay->iterations[first] = NULL;
  relay->rounds_left--;
  if (now->iteration) {
    long *kept = relay->kept[relay->rounds++ % length];
    relay->iterations[first] = (const long *)memcpy(kept, now->iteration, depth * sizeof *kept);
    relay->rounds_left = length - 1;
  }
  now->iteration_on = tw_iteration_in_relay;
  now->iteration = tw_iteration_in_relay(context, context->rank);
}
