/* Who owns which cells and elements, and where a rank keeps them. */
#include "arrays.h"

/* A box of cells, dealt to a grid of all ranks. */
typedef struct {
  int axes, column_major;
  long shape[TW_MOST_DIMENSIONS];  /* zeros: as even as the ranks allow */
  long cycle[TW_MOST_DIMENSIONS];  /* the subscripts in a cell of a cyclic axis, or 0 for blocks */
  long origin[TW_MOST_DIMENSIONS]; /* the subscript that starts a cyclic axis' cell 0 */
  tw_range span[TW_MOST_DIMENSIONS];
  tw_range reach[TW_MOST_DIMENSIONS]; /* all cells in use, which may pass the span */
  long stride[TW_MOST_DIMENSIONS];    /* between the numbers of neighbouring ranks */
} tw_template;

/* An array's place on a template. Rank 0 owns all arrays of template 0. */
typedef struct {
  int on, replicated;
  int axis[TW_MOST_DIMENSIONS];      /* that cuts each dimension, counted from 1 */
  int windowed;                      /* whether ranks keep remote elements beside their own */
  int compact;                       /* whether this rank's cyclic blocks follow each other in memory */
  tw_range held[TW_MOST_DIMENSIONS]; /* the local subscripts that have storage */
} tw_home;

/* One rank's view of one execution of a region. */
typedef struct {
  const long *size;
  tw_array *arrays;
  tw_home *homes;
  tw_template *templates;
  int count, rank, ranks;
  struct tw_post *post;
} tw_team;

/* Widens the ranges of the homes to what a block of one template accesses in place. */
typedef struct {
  int on;
  void (*widen)(const long *size, const tw_range *block, tw_home *homes);
} tw_window;

TW_FUNCTION tw_team tw_form_team(const void *communicator, const long *size, tw_array *arrays, const tw_home *homes,
                                 int count, const tw_template *templates, int template_count);
TW_FUNCTION void tw_find_windows(tw_team *team, const tw_window *windows, int count);
TW_FUNCTION int tw_block(const tw_template *on, int rank, int ignored, long number, tw_range *block);
TW_FUNCTION void tw_need_ranks(const tw_team *team, long ranks);
TW_FUNCTION void tw_need_storage(tw_team *team);
TW_FUNCTION void tw_dissolve(tw_team *team);
