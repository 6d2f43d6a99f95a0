/* Memory of a thread's own. */
#include "arrays.h"

/* Each thread keeps one buffer for each of these. */
enum { TW_ROWS, TW_STEPS, TW_COLUMNS, TW_PACKED, TW_OFFSETS, TW_COPIES, TW_BUFFERS };

TW_FUNCTION void *tw_scratch(int slot, long bytes);
TW_FUNCTION void tw_allocate_copies(tw_array *copies, int count);
TW_FUNCTION void tw_release_copies(tw_array *copies);
