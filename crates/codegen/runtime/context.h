/* Who owns which cells and elements, and where a rank keeps them. */
#include "intervals.h"

/* A box of cells, dealt to a grid of all ranks. Along each axis a rank has one block of neighbouring cells, or, if the
 * axis is cyclic, every P-th cell as a block of its own. */
typedef struct {
  int axes, column_major;
  long shape[TW_MOST_DIMENSIONS];     /* the ranks along each axis, or zeros for the most even shape */
  long cycle[TW_MOST_DIMENSIONS];     /* the subscripts in a cell of a cyclic axis, or 0 for blocks */
  long origin[TW_MOST_DIMENSIONS];    /* the subscript at which a cyclic axis' cell 0 starts */
  tw_range span[TW_MOST_DIMENSIONS];  /* the cells that the blocks share evenly */
  tw_range ends[TW_MOST_DIMENSIONS];  /* the span that the region asked for, whose ends a ring joins */
  tw_range reach[TW_MOST_DIMENSIONS]; /* all cells in use, which may pass the span */
  long stride[TW_MOST_DIMENSIONS];    /* between the numbers of neighbouring ranks */
} tw_template;

/* A rank that computes on a device has to say which bytes of its storage it is about to read or write itself. */
#ifdef TW_HAS_MIRRORS
#define TW_USE_ON_HOST tw_use_on_host
#else
#define TW_USE_ON_HOST(bytes, writes) ((void)(bytes), (void)(writes))
#endif

/* An array's place on a template. Rank 0 owns all arrays of template 0. */
typedef struct {
  int template_id;
  int replicated;                    /* whether every rank starts with a copy */
  int axis[TW_MOST_DIMENSIONS];      /* the axis that cuts each dimension, counted from 1, or 0 for none */
  int windowed;                      /* whether ranks keep remote elements beside their own */
  int compact;                       /* whether this rank's cyclic blocks follow each other in memory */
  tw_range held[TW_MOST_DIMENSIONS]; /* the local subscripts that have storage */
  /* Of a window that expires: the box that was needed at the start, and the one that still is. */
  int is_expiring;
  tw_range first_needed[2], needed[2];

  /* The rest is for arrays that stay on their ranks. */
  int kind;             /* the least need of host code that includes it */
  int is_overwritten;   /* whether the region writes all that it uses, and reads none of the old values */
  int is_stale_on_root; /* whether rank 0's storage lacks values that other ranks own */
  /* If its rows have no declared length, the corners of the used box may lie outside the user's memory. */
  int has_open_rows;
  tw_range first[TW_MOST_DIMENSIONS], last[TW_MOST_DIMENSIONS]; /* the first and last element that is really used */
  tw_interval bytes;                                            /* from the one to the other */
} tw_home;

/* What one rank knows during one run of a region. */
typedef struct tw_context {
  const long *size; /* the values of the parameters */
  tw_array *arrays;
  tw_home *homes; /* one for each array */
  tw_template *templates;
  int count; /* of arrays */
  int rank, ranks;
  /* The ranks that store some element that this rank stores too. The neighbours come first: they share a written one. */
  int *neighbours, neighbour_count, sharer_count;
  struct tw_transport *transport;
  struct tw_interiors *interiors;
  struct tw_queue *queue;
  struct tw_batch *batch;
  struct tw_relay *relay;
  /* While executions are queued or in a batch: runs those that write an element of the box. */
  void (*bring_up_to_date)(const struct tw_context *context, int array, const tw_range *box);
} tw_context;

/* Widens the homes' `held` ranges to what a block of one template accesses in place. */
typedef struct {
  int template_id;
  void (*widen)(const long *size, const tw_range *block, tw_home *homes);
} tw_window;

TW_LOOPS tw_context tw_create_context(const void *communicator, const long *size, tw_array *arrays,
                                      const tw_home *homes, int count, const tw_template *templates,
                                      int template_count);
TW_FUNCTION void tw_find_windows(tw_context *context, const tw_window *windows, int count, int size_count);
TW_FUNCTION int tw_block(const tw_template *grid, int rank, int ignored_axes, long number, tw_range *block);
TW_FUNCTION void tw_need_ranks(const tw_context *context, long ranks);
TW_FUNCTION void tw_need_storage(tw_context *context);
TW_FUNCTION void tw_dissolve(tw_context *context);
