/* The operations of a phase. The generated function for a phase calls them one after another. */
#include "messages.h"

/* Runs a phase's statements for the cells of one block, in one iteration of the loops around the phase. */
typedef void tw_work(const long *size, const tw_array *arrays, const long *iteration, const tw_range *block);

/* Widens the box to the elements that a block uses. */
typedef void tw_widener(const long *size, const long *iteration, const tw_range *block, tw_range *box);

/* Boxes of an array's elements, which a rank has in a buffer for one execution of a phase. */
typedef struct {
  int array;
  int shared; /* a mask of the axes along which all ranks have the same boxes */
  int is_within_group; /* whether their owners are among those ranks */
  tw_widener *widen;
  /* Of a reduction: what a partial result starts as, and how it joins another. The arguments are those of an MPI_Op. */
  const void *identity;
  void (*combine)(void *from, void *into, int *count, void *type);
} tw_view;

typedef enum { TW_IN_PLACE, TW_IN_VIEW } tw_operand_kind;

/* The storage behind one of the arrays that `work` is given. */
typedef struct {
  tw_operand_kind kind;
  int number; /* of the array or the view */
} tw_operand;

typedef struct tw_deferral tw_deferral;

typedef struct {
  int template_id;
  tw_work *work;
  int operand_count;
  const tw_operand *operands;
  const tw_view *views;
  const tw_deferral *deferral; /* of a phase whose interior is deferred */
  tw_work *work_around_core; /* of a phase that starts before its deep halos have arrived */
  int has_threads_over_blocks;
  /* On a cyclic template, or in a batch: widens the ranges to the cells that have work in one execution. */
  void (*find_busy)(const long *size, const long *iteration, tw_range *cells);
} tw_phase;

/* The boxes that one rank has of a view. */
typedef struct tw_boxes tw_boxes;

/* A phase in one iteration of the loops around it. */
typedef struct {
  tw_context *context;
  const tw_phase *phase;
  const long *iteration;
  tw_boxes **boxes; /* one for each view */
  /* Set in a relay, where ranks are in different iterations. A rank that has none in this round gets null. */
  const long *(*iteration_on)(const tw_context *context, int rank);
} tw_execution;

TW_FUNCTION tw_execution tw_start_phase(tw_context *context, const tw_phase *phase, const long *iteration,
                                        tw_boxes **boxes);

TW_FUNCTION void tw_compute_blocks(const tw_execution *now);

TW_FUNCTION void tw_send_to_readers(const tw_execution *now, const tw_exchange *exchange);
TW_FUNCTION void tw_receive_from_all(const tw_execution *now, const tw_exchange *exchange);
TW_FUNCTION void tw_receive_from_upstream(const tw_execution *now, const tw_exchange *exchange, const long *directions);
TW_FUNCTION void tw_receive_from_downstream(const tw_execution *now, const tw_exchange *exchange,
                                            const long *directions, int depth, const long *lag);
TW_FUNCTION void tw_wait_for_due_receives(const tw_execution *now, int depth);
TW_FUNCTION void tw_wait_for_old_sends(tw_context *context);

/* All ranks call these together. */
TW_FUNCTION void tw_fetch_view(const tw_execution *now, int view);
TW_FUNCTION void tw_request_view(const tw_execution *now, int view);
TW_FUNCTION void tw_request_halo(const tw_execution *now, int view);
TW_FUNCTION void tw_write_back_view(const tw_execution *now, int view);
TW_FUNCTION void tw_reduce_view(const tw_execution *now, int view);
TW_FUNCTION void tw_reduce_scalars(const tw_execution *now, int count, const long *views);

TW_FUNCTION void tw_wait_for_halo(const tw_execution *now, int view);
TW_FUNCTION void tw_clear_view(const tw_execution *now, int view);
TW_FUNCTION void tw_release_view(const tw_execution *now, int view);
