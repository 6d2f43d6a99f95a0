/* Values that ranks keep in place, on their way from writer to reader. */
#include "team.h"

/* Neighbours along an array's last dimension, numbered in row-major order of its used subscripts. */
typedef struct {
  int array;
  long start, length;
  long offset; /* in the message, in bytes */
} tw_run;

typedef struct {
  const tw_array *arrays;
  tw_run *runs;
  long count, capacity, elements, bytes;
} tw_message;

/* Lists the values that go from a block of one template to a block of another. */
typedef struct {
  int from, to;
  void (*list)(const long *size, const long *when, const tw_range *from, const tw_range *to, tw_message *message);
} tw_channel;

typedef struct {
  int count;
  const tw_channel *channels;
} tw_exchange;

TW_FUNCTION void tw_add(tw_message *message, int array, const long *first, long last);
TW_FUNCTION void tw_exchange_now(tw_team *team, const tw_exchange *exchange, int first_receiver);
