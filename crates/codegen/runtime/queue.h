/* Look-ahead: executions wait in a queue, so that the views of the next steps can set out before them. */
#include "phases.h"

/* Takes over the views of an execution in `depth` loops. At most `kept` executions stay in the queue. */
TW_FUNCTION void tw_queue_blocks(const tw_execution *now, int depth, int view_count, int kept);
TW_FUNCTION void tw_compute_queued_blocks(tw_context *context);
