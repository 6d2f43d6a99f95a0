/* A resident is an array of the user's that lies on the ranks. This file moves its elements: from and to rank 0, and
 * from one layout to another.
 *
 * All ranks know an element by its address in rank 0's program. So two layouts can be compared even if one sees a
 * matrix where the other sees a vector. */
#include "resident.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

typedef struct tw_resident {
  tw_array user;  /* as rank 0's program has it */
  tw_array local; /* this rank's part. Rank 0 keeps its own in the user's array */
  tw_home home;
  tw_template templates[2]; /* rank 0's own, and the array's */
  int is_stale_on_root;
  int touches; /* by host code, since the last region that used it */
  struct tw_resident *next;
} tw_resident;

/* Which elements of a walk travel: those inside some ascending intervals, or else those outside them. */
typedef struct {
  tw_interval *intervals;
  long count, capacity;
  int is_inside;
} tw_filter;

#define TW_ALL_ELEMENTS ((tw_filter){0})

/* A context in which the resident is the only array. */
TW_FUNCTION tw_context tw_context_of(tw_resident *resident, struct tw_transport *transport)
{
  *transport = (struct tw_transport){.communicator = MPI_COMM_WORLD};
  tw_context context = {.arrays = &resident->user, .homes = &resident->home, .templates = resident->templates};
  context.count = 1;
  context.transport = transport;
  context.rank = tw_rank();
  TW_MPI(MPI_Comm_size(MPI_COMM_WORLD, &context.ranks));
  return context;
}

TW_FUNCTION tw_interval tw_extent(const tw_array *array)
{
  tw_span span;
  tw_spans just_one = {&span, &span, 0};
  tw_add_array(&just_one, array);
  return (tw_interval){span.start, span.end};
}

/* Where this rank keeps its part. */
TW_FUNCTION tw_interval tw_stored_bytes(const tw_resident *resident)
{
  tw_array stored = resident->local;
  if (!stored.owned)
    return tw_rank() == 0 ? resident->home.bytes : (tw_interval){0, 0};
  memcpy(stored.used, resident->home.held, sizeof stored.used);
  return tw_extent(&stored);
}

/* Whether row-major order is that of the addresses. */
TW_FUNCTION int tw_is_row_major(const tw_array *array)
{
  for (int d = 0; d + 1 < array->rank; d++)
    if (array->stride[d] < array->stride[d + 1] * tw_length(array->used[d + 1]))
      return 0;
  return array->stride[array->rank - 1] > 0;
}

/* Whether it is, and the rows have no gaps. */
TW_FUNCTION int tw_is_ascending(const tw_array *array) { return tw_is_row_major(array) && array->stride[array->rank - 1] == 1; }

typedef struct {
  const tw_resident *resident;
  tw_filter filter;
} tw_lister;

TW_FUNCTION void tw_list_interval(void *state, const long *subscripts, long length)
{
  tw_filter *filter = &((tw_lister *)state)->filter;
  const tw_resident *resident = ((tw_lister *)state)->resident;
  const unsigned long address = (unsigned long)tw_address(&resident->user, subscripts);
  const unsigned long start = tw_max(address, resident->home.bytes.start);
  const unsigned long end = tw_min(address + length * resident->user.bytes, resident->home.bytes.end);
  if (start >= end)
    return;
  if (!filter->count || filter->intervals[filter->count - 1].end != start) {
    if (filter->count == filter->capacity) {
      filter->capacity = 2 * filter->capacity + 16;
      filter->intervals = tw_checked(realloc(filter->intervals, filter->capacity * sizeof *filter->intervals));
    }
    filter->intervals[filter->count++].start = start;
  }
  filter->intervals[filter->count - 1].end = end;
}

/* The filter for the owner's elements of an ascending resident, or for all others. Free its intervals. */
TW_FUNCTION tw_filter tw_elements_of(tw_resident *resident, int owner, int is_inside)
{
  struct tw_transport transport;
  const tw_context context = tw_context_of(resident, &transport);
  tw_lister lister = {resident, {.is_inside = is_inside}};
  tw_walk(&context, 0, owner, resident->user.used, tw_list_interval, &lister);
  return lister.filter;
}

/* One rank's end of a message. */
typedef struct {
  const tw_context *context;
  const tw_array *user, *storage;
  const tw_filter *filter;
  tw_side side;
  int peer;
  tw_parcels *parcels;
  tw_pieces pieces;
  long room; /* in the current part of the message */
} tw_mover;

TW_FUNCTION void tw_move_bytes(tw_mover *mover, char *start, long bytes)
{
  TW_USE_ON_HOST(tw_bytes_at(start, bytes), mover->side == TW_RECEIVING);
  while (bytes > 0) {
    const long part = tw_min(bytes, mover->room);
    tw_add_piece(&mover->pieces, start, part);
    start += part;
    bytes -= part;
    mover->room -= part;
    if (!mover->room) {
      tw_add_parcel(mover->parcels, mover->side, mover->peer, &mover->pieces);
      mover->room = TILEWRIGHT_MESSAGE_LIMIT;
    }
  }
}

/* Moves what passes the filter of some bytes that lie at `stored` on this rank. */
TW_FUNCTION void tw_move_filtered(tw_mover *mover, tw_interval run, char *stored)
{
  const tw_filter *filter = mover->filter;
  const tw_interval existing = mover->context->homes->bytes;
  if (!tw_meet(run, existing))
    return;
  stored += tw_max(run.start, existing.start) - run.start;
  run = (tw_interval){tw_max(run.start, existing.start), tw_min(run.end, existing.end)};
  long next = 0;
  for (long beyond = filter->count; next < beyond;) {
    const long middle = (next + beyond) / 2;
    if (filter->intervals[middle].end <= run.start)
      next = middle + 1;
    else
      beyond = middle;
  }
  unsigned long done = run.start;
  for (; next < filter->count && filter->intervals[next].start < run.end; next++) {
    const unsigned long start = tw_max(filter->intervals[next].start, run.start);
    const unsigned long end = tw_min(filter->intervals[next].end, run.end);
    if (filter->is_inside)
      tw_move_bytes(mover, stored + (start - run.start), end - start);
    else
      tw_move_bytes(mover, stored + (done - run.start), start - done);
    done = end;
  }
  if (!filter->is_inside)
    tw_move_bytes(mover, stored + (done - run.start), run.end - done);
}

TW_FUNCTION void tw_move_run(void *state, const long *subscripts, long length)
{
  tw_mover *mover = state;
  const long bytes = mover->user->bytes;
  /* A member of an array of structs goes element by element. */
  const long together = tw_step(mover->user) == bytes ? length : 1;
  for (long done = 0; done < length; done += together) {
    const unsigned long start = (unsigned long)tw_address(mover->user, subscripts) + done * tw_step(mover->user);
    char *stored = tw_address(mover->storage, subscripts) + done * tw_step(mover->storage);
    tw_move_filtered(mover, (tw_interval){start, start + together * bytes}, stored);
  }
}

/* Adds the parcels for those of the owner's elements that pass the filter. On rank 0 they lie in the user's array. */
TW_FUNCTION void tw_move(tw_resident *resident, int owner, tw_filter filter, tw_side side, int peer, tw_parcels *parcels)
{
  struct tw_transport transport;
  const tw_context context = tw_context_of(resident, &transport);
  tw_mover mover = {&context, &resident->user, &resident->local, &filter, side, peer, parcels, {0}, TILEWRIGHT_MESSAGE_LIMIT};
  if (filter.is_inside && !filter.count)
    return;
  tw_walk(&context, 0, owner, resident->user.used, tw_move_run, &mover);
  if (mover.pieces.count)
    tw_add_parcel(parcels, side, peer, &mover.pieces);
  free(mover.pieces.starts);
  free(mover.pieces.lengths);
}

/* All ranks call it. The other ranks send their elements that pass the filter to rank 0, or receive them from there. */
TW_FUNCTION void tw_move_with_root(tw_resident *resident, tw_filter filter, tw_side owners_side)
{
  const tw_side roots_side = owners_side == TW_SENDING ? TW_RECEIVING : TW_SENDING;
  const int me = tw_rank();
  tw_parcels parcels = {0};
  int ranks;
  TW_MPI(MPI_Comm_size(MPI_COMM_WORLD, &ranks));
  /* Rank 0's own part does not travel, but it may lie on its device. */
  if (!filter.is_inside)
    TW_USE_ON_HOST(tw_stored_bytes(resident), me == 0 && owners_side == TW_RECEIVING);
  for (long next = 0; filter.is_inside && me == 0 && next < filter.count; next++)
    TW_USE_ON_HOST(filter.intervals[next], owners_side == TW_RECEIVING);
  if (me != 0)
    tw_move(resident, me, filter, owners_side, 0, &parcels);
  for (int owner = 1; me == 0 && owner < ranks; owner++)
    tw_move(resident, owner, filter, roots_side, owner, &parcels);
  /* A host statement's few elements concern few ranks, and the others need not wait. */
  if (filter.is_inside)
    tw_deliver_to_peers(MPI_COMM_WORLD, parcels);
  else
    tw_deliver_collectively(MPI_COMM_WORLD, parcels);
}

/* All ranks call it. Brings the user's array up to date. */
TW_FUNCTION void tw_gather_resident(tw_resident *resident)
{
  if (resident->is_stale_on_root)
    tw_move_with_root(resident, TW_ALL_ELEMENTS, TW_SENDING);
  resident->is_stale_on_root = 0;
}

/* All ranks call it. Each element goes straight from its old owner to its new one. Those that only one of the two
 * ascending residents has come from rank 0, or go there. */
TW_FUNCTION void tw_change_layout(tw_resident *old, tw_resident *new)
{
  const int me = tw_rank();
  tw_parcels parcels = {0};
  int ranks;
  TW_MPI(MPI_Comm_size(MPI_COMM_WORLD, &ranks));
  for (int peer = 0; peer < ranks; peer++) {
    if (me == 0 && peer == 0)
      continue;
    const tw_filter had = tw_elements_of(old, peer, 1), gets = tw_elements_of(new, peer, 1);
    tw_move(new, me, had, TW_RECEIVING, peer, &parcels);
    tw_move(old, me, gets, TW_SENDING, peer, &parcels);
    free(had.intervals);
    free(gets.intervals);
  }
  tw_deliver_to_peers(MPI_COMM_WORLD, parcels);
  const tw_filter added = tw_elements_of(old, TW_ANY_OWNER, 0), dropped = tw_elements_of(new, TW_ANY_OWNER, 0);
  tw_move_with_root(new, added, TW_RECEIVING);
  tw_move_with_root(old, dropped, TW_SENDING);
  new->is_stale_on_root = 1;
  free(added.intervals);
  free(dropped.intervals);
}
