/* A relay: along one axis, each rank runs a stage one round later than the rank before it. */
#include "phases.h"

/* A phase's function. In a relay, a null iteration runs a round in which no new stage starts. */
typedef void tw_phase_function(tw_context *context, const long *iteration);

/* All ranks call these together. The stages are the iterations of the last of `depth` loops. */
TW_FUNCTION void tw_start_round(tw_execution *now, tw_phase_function *run, int depth, int axis, long direction);
TW_FUNCTION void tw_finish_relay(tw_context *context, tw_phase_function *unless);
