/* Values that ranks keep in place, on their way from writer to reader. */
#include "context.h"

/* Neighbours along an array's last dimension. Elements are numbered in row-major order of the used subscripts. */
typedef struct {
  int array;
  long start, length;
  long offset; /* in the message, in bytes */
} tw_run;

/* The list of what one message holds. */
typedef struct {
  const tw_array *arrays;
  tw_run *runs;
  long count, capacity; /* of runs */
  long elements, bytes;
} tw_message;

/* Lists the values that go from a block of one template to a block of another. */
typedef struct {
  int from, to;
  void (*list)(const long *size, const long *iteration, const tw_range *from, const tw_range *to, tw_message *message);
} tw_channel;

/* All values that travel at one point of the program. */
typedef struct {
  int count;
  const tw_channel *channels;
} tw_exchange;

TW_FUNCTION void tw_add_run(tw_message *message, int array, const long *first, long last);

/* The operations before and after the loops around the phases. */
TW_FUNCTION void tw_all_to_all(tw_context *context, const tw_exchange *exchange, int root_has_inputs);
TW_FUNCTION void tw_scatter_or_gather(tw_context *context, const tw_exchange *exchange);
TW_FUNCTION void tw_wait_for_receives(tw_context *context);
TW_FUNCTION void tw_wait_for_sends(tw_context *context);
