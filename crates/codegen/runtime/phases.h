/* Work between two exchanges. */
#include "messages.h"
#include "views.h"

typedef void tw_work(const long *size, const tw_array *arrays, const long *when, const tw_range *block);

typedef struct {
  int on;
  tw_work *work; /* for one block */
  int slots;
  const int *slot; /* for each array of `work`: its number, or -1 for view 0, -2 for view 1, .. */
  int views;
  const tw_view *view;
  tw_exchange after;
  int turn[TW_MOST_DIMENSIONS]; /* 1 or -1 for each axis if ranks take turns */
  /* What a later rank sends is not read in this phase before its leading loops have advanced by `lag`. */
  int lags;
  long lag[TW_MOST_DIMENSIONS];
  /* If it overlaps, the cells so far from a block's faces need nothing that is on the way. */
  int overlaps;
  long margin[TW_MOST_DIMENSIONS];
} tw_phase;

TW_FUNCTION void tw_execute(tw_team *team, const tw_phase *phase, const long *when);
TW_FUNCTION void tw_conclude(tw_team *team);
