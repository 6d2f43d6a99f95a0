/* Who owns which cells, and the exchange of values between ranks. */
#include "arrays.h"

/* A box of cells, cut into blocks over a grid of all ranks. */
typedef struct {
  int axes, column_major;
  long shape[TW_MOST_DIMENSIONS]; /* zeros: as even as the ranks allow */
  tw_range span[TW_MOST_DIMENSIONS];
  tw_range reach[TW_MOST_DIMENSIONS]; /* all cells in use, which may pass the span */
} tw_template;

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

/* One rank's view of one execution of a region. */
typedef struct {
  const long *size;
  tw_array *arrays;
  int rank, ranks, axes;
  tw_range *blocks; /* for each rank, its block along each axis of each template */
  const tw_range *mine;
} tw_team;

/* Lists the values that go from the owner of one block to the owner of another. */
typedef void tw_lister(const long *size, const long *when, const tw_range *from, const tw_range *to, tw_message *message);

TW_FUNCTION void *tw_checked(void *memory);
TW_FUNCTION tw_team tw_form_team(const long *size, tw_array *arrays, tw_template *templates, int count);
TW_FUNCTION void tw_dissolve(tw_team *team);
TW_FUNCTION void tw_need_ranks(long ranks);
TW_FUNCTION void tw_add(tw_message *message, int array, const long *first, long last);
TW_FUNCTION void tw_exchange(const tw_team *team, tw_lister *list, const long *when, int first_receiver);
