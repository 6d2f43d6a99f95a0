/* Batches: executions wait until each strip of a block can make several steps while it is in the cache. */
#include "phases.h"

/* Takes over the views of an execution in `depth` loops. The batch is computed once it has `most` executions. */
TW_FUNCTION void tw_add_to_batch(const tw_execution *now, int depth, int view_count, int most);
TW_FUNCTION void tw_compute_batch(tw_context *context);
