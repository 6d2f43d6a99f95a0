/* The operations on views.
 *
 * Ranks that have the same boxes form a group, such as a row of the grid in a matrix product. Elements whose owner is
 * in the group travel in one collective, and others in a message to each rank. Either way they travel box by box, each
 * in row-major order. */
#include "phases.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

enum { TW_SMALL_GROUP = 4 };

struct tw_owner {
  int rank, is_in_group;
  long start, bytes; /* of its part of the buffer for what is fetched */
};

/* The ranks that may own elements of this rank's boxes, in ascending order. Those are also the ranks whose boxes may
 * hold its own elements. */
typedef struct {
  int count;
  struct tw_owner *each;
} tw_owners;

struct tw_boxes {
  const tw_view *view;
  long count;    /* one for each of the rank's blocks along the cyclic axes that are not shared */
  tw_array *box; /* each is an array whose `used` ranges are the box */
  /* What was fetched, ordered by owner. A box with a single owner stays there, and broadcasts may still read it. */
  tw_outgoing fetched;
  /* The rest is for a fetch that has been started and not finished. */
  tw_owners owners;
  tw_pending receives;
  int *counts; /* and then the offsets, of an all-gather */
};

TW_FUNCTION const tw_template *tw_grid(const tw_execution *now)
{
  return &now->context->templates[now->phase->template_id];
}

/* The bounds of any rank's boxes, without storage. */
TW_FUNCTION tw_boxes *tw_find_boxes(const tw_execution *now, const tw_view *view, int rank)
{
  const tw_template *grid = tw_grid(now);
  const tw_array *array = &now->context->arrays[view->array];
  tw_boxes *boxes = (tw_boxes *)tw_memory(sizeof *boxes);
  *boxes = (tw_boxes){.view = view, .count = tw_block_count(grid, rank, view->shared)};
  boxes->box = (tw_array *)tw_memory(boxes->count * sizeof *boxes->box);
  const long *iteration = now->iteration_on ? now->iteration_on(now->context, rank) : now->iteration;
  const int is_idle = now->iteration_on && !iteration;
  tw_range block[TW_MOST_DIMENSIONS];
  for (long number = 0; tw_block(grid, rank, view->shared, number, block); number++) {
    tw_array *box = &boxes->box[number];
    *box = (tw_array){.bytes = array->bytes, .rank = array->rank};
    for (int d = 0; d < tw_max(1, array->rank); d++)
      box->used[d] = TW_NO_RANGE;
    if (!is_idle)
      view->widen(now->context->size, iteration, block, box->used);
    for (int d = 0; d < array->rank; d++) {
      box->used[d].first = tw_max(box->used[d].first, array->used[d].first);
      box->used[d].last = tw_min(box->used[d].last, array->used[d].last);
    }
  }
  return boxes;
}

TW_FUNCTION void tw_free_boxes(tw_context *context, tw_boxes *boxes)
{
  for (long number = 0; number < boxes->count; number++)
    tw_free_buffer((char *)boxes->box[number].owned);
  if (boxes->fetched.pending.count)
    tw_queue_send(context->transport, boxes->fetched);
  else
    tw_free_buffer(boxes->fetched.buffer);
  free(boxes->owners.each);
  free(boxes->counts);
  free(boxes->box);
  free(boxes);
}

/* The bytes that the owner has of one box. */
TW_FUNCTION long tw_box_bytes(const tw_context *context, const tw_view *view, const tw_array *box, int owner)
{
  return box->bytes * tw_count_owned(context, view->array, owner, box->used);
}

/* The bytes that the owner has of all boxes. */
TW_FUNCTION long tw_owned_bytes(const tw_context *context, const tw_boxes *boxes, int owner)
{
  long bytes = 0;
  for (long number = 0; number < boxes->count; number++)
    bytes += tw_box_bytes(context, boxes->view, &boxes->box[number], owner);
  return bytes;
}

TW_FUNCTION void tw_allocate_box(tw_array *box, long bytes)
{
  box->owned = tw_buffer(bytes);
  tw_lay_out(box, box->used, box->owned);
}

/* Has the queued executions write what they still owe to the owner's elements of the boxes. */
TW_FUNCTION void tw_bring_boxes_up_to_date(const tw_context *context, const tw_boxes *boxes)
{
  const int array = boxes->view->array;
  tw_range hull[TW_MOST_DIMENSIONS];
  for (int d = 0; d < context->arrays[array].rank; d++) {
    hull[d] = TW_NO_RANGE;
    for (const tw_array *box = boxes->box; box < boxes->box + boxes->count; box++)
      if (!tw_is_unused(box))
        tw_reach(&hull[d], box->used[d].first, box->used[d].last);
  }
  context->bring_up_to_date(context, array, hull);
}

/* Copies the owner's elements within the boxes' bounds between a buffer and this rank's storage in place. */
TW_FUNCTION void tw_copy_in_place(const tw_context *context, const tw_boxes *boxes, int owner, char *buffer,
                                  tw_copy_direction direction)
{
  if (context->bring_up_to_date)
    tw_bring_boxes_up_to_date(context, boxes);
  tw_copier copier = {context, boxes->view->array, NULL, buffer, direction, boxes->view->combine};
  for (long number = 0; number < boxes->count; number++)
    tw_copy_owned(&copier, owner, boxes->box[number].used);
}

/* A new buffer with the owner's elements from the boxes themselves. */
TW_FUNCTION char *tw_pack_boxes(const tw_context *context, const tw_boxes *boxes, int owner, long bytes)
{
  char *buffer = tw_buffer(bytes);
  tw_copier copier = {context, boxes->view->array, NULL, buffer, TW_TO_BUFFER, NULL};
  for (long number = 0; number < boxes->count; number++) {
    copier.box = &boxes->box[number];
    tw_copy_owned(&copier, owner, copier.box->used);
  }
  return buffer;
}

/* The first rank of the group that a rank is in. */
TW_FUNCTION int tw_group_leader(const tw_execution *now, const tw_view *view, int rank)
{
  const tw_template *grid = tw_grid(now);
  int leader = rank;
  for (int axis = 0; axis < grid->axes; axis++)
    if (tw_has_axis(view->shared, axis))
      leader -= tw_position(grid, axis, rank) * grid->stride[axis];
  return leader;
}

TW_FUNCTION int tw_is_in_group(const tw_execution *now, const tw_view *view, int peer)
{
  return tw_group_leader(now, view, peer) == tw_group_leader(now, view, now->context->rank);
}

TW_FUNCTION int tw_group_size(const tw_execution *now, const tw_view *view)
{
  int members = 1;
  for (int axis = 0; axis < tw_grid(now)->axes; axis++)
    if (tw_has_axis(view->shared, axis))
      members *= tw_grid(now)->shape[axis];
  return members;
}

/* All ranks call it. The communicator of a group with several members is made when it is first needed. */
TW_FUNCTION MPI_Comm tw_group_communicator(const tw_execution *now, const tw_view *view)
{
  struct tw_transport *transport = now->context->transport;
  const int me = now->context->rank;
  if (tw_group_size(now, view) == now->context->ranks)
    return transport->communicator;
  for (const tw_group *known = transport->groups; known; known = known->next)
    if (known->template_id == now->phase->template_id && known->axes == view->shared)
      return known->communicator;
  tw_group *group = (tw_group *)tw_memory(sizeof *group);
  *group = (tw_group){.template_id = now->phase->template_id, .axes = view->shared, .next = transport->groups};
  TW_MPI(MPI_Comm_split(transport->communicator, tw_group_leader(now, view, me), me, &group->communicator));
  transport->groups = group;
  return group->communicator;
}

#define TW_EACH_OWNER(owner, owners) for (struct tw_owner *owner = (owners).each; owner < (owners).each + (owners).count; owner++)

/* Adds the members of the group that have the same coordinates as `rank` along the axes before this step. */
TW_FUNCTION void tw_list_members(const tw_template *grid, int shared, int step, int rank, tw_owners *owners)
{
  if (step == grid->axes) {
    owners->each[owners->count++] = (struct tw_owner){rank, 1, 0, 0};
    return;
  }
  const int axis = grid->column_major ? grid->axes - 1 - step : step;
  for (long position = 0; position < (tw_has_axis(shared, axis) ? grid->shape[axis] : 1); position++)
    tw_list_members(grid, shared, step + 1, rank + position * grid->stride[axis], owners);
}

TW_FUNCTION tw_owners tw_list_owners(const tw_execution *now, const tw_view *view)
{
  const int count = view->is_within_group ? tw_group_size(now, view) : now->context->ranks;
  tw_owners owners = {0, (struct tw_owner *)tw_memory(count * sizeof *owners.each)};
  if (view->is_within_group)
    tw_list_members(tw_grid(now), view->shared, 0, tw_group_leader(now, view, now->context->rank), &owners);
  for (; owners.count < count; owners.count++)
    owners.each[owners.count] = (struct tw_owner){owners.count, tw_is_in_group(now, view, owners.count), 0, 0};
  return owners;
}

/* Lists the owners, and makes the buffer for what is fetched, with a part for each. */
TW_FUNCTION void tw_divide_buffer(const tw_execution *now, tw_boxes *boxes, int has_own_part)
{
  boxes->owners = tw_list_owners(now, boxes->view);
  TW_EACH_OWNER(owner, boxes->owners) {
    owner->start = boxes->fetched.bytes;
    if (owner->rank != now->context->rank || has_own_part)
      owner->bytes = tw_owned_bytes(now->context, boxes, owner->rank);
    boxes->fetched.bytes += owner->bytes;
  }
  boxes->fetched.buffer = tw_buffer(boxes->fetched.bytes);
}

/* Starts to send what this rank owns of another group's boxes to each of its members, from one buffer. */
TW_FUNCTION void tw_send_to_group(const tw_execution *now, const tw_view *view, int leader)
{
  tw_context *context = now->context;
  tw_boxes *theirs = tw_find_boxes(now, view, leader);
  tw_outgoing outgoing = {.bytes = tw_owned_bytes(context, theirs, context->rank)};
  if (outgoing.bytes) {
    outgoing.buffer = tw_buffer(outgoing.bytes);
    tw_copy_in_place(context, theirs, context->rank, outgoing.buffer, TW_TO_BUFFER);
    tw_owners members = {0, (struct tw_owner *)tw_memory(tw_group_size(now, view) * sizeof *members.each)};
    tw_list_members(tw_grid(now), view->shared, 0, leader, &members);
    TW_EACH_OWNER(member, members)
      tw_start_transfer(context, TW_SENDING, outgoing.buffer, outgoing.bytes, member->rank, TW_VIEW_TAG, &outgoing.pending);
    tw_queue_send(context->transport, outgoing);
    free(members.each);
  }
  tw_free_boxes(context, theirs);
}

/* Starts to receive the parts of the owners outside the group, and to send them what this rank owns of their boxes. */
TW_FUNCTION void tw_fetch_from_outside_group(const tw_execution *now, tw_boxes *boxes)
{
  TW_EACH_OWNER(peer, boxes->owners) {
    if (peer->is_in_group)
      continue;
    char *part = boxes->fetched.buffer + peer->start;
    tw_start_transfer(now->context, TW_RECEIVING, part, peer->bytes, peer->rank, TW_VIEW_TAG, &boxes->receives);
    if (peer->rank == tw_group_leader(now, boxes->view, peer->rank))
      tw_send_to_group(now, boxes->view, peer->rank);
  }
}

/* Whether the rank has something else to do while a view is on its way. If not, MPI's blocking collectives are better
 * in a large group: they cut a long message up, and pass the pieces on along several paths. */
typedef enum { TW_NEEDED_AT_ONCE, TW_NEEDED_LATER } tw_urgency;

TW_FUNCTION void tw_all_gather(const tw_execution *now, tw_boxes *boxes, MPI_Comm group, tw_urgency urgency)
{
  const int members = tw_group_size(now, boxes->view);
  int *counts = boxes->counts = (int *)tw_memory(2 * members * sizeof *counts);
  int *offsets = counts + members;
  int member = 0;
  TW_EACH_OWNER(owner, boxes->owners) {
    if (!owner->is_in_group)
      continue;
    counts[member] = owner->bytes;
    offsets[member++] = owner->start;
    if (owner->rank == now->context->rank && owner->bytes)
      tw_count_sent(owner->bytes, members - 1);
  }
  char *buffer = boxes->fetched.buffer;
  tw_switch_to(TW_WAIT);
  if (urgency == TW_NEEDED_AT_ONCE)
    TW_MPI(MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, buffer, counts, offsets, MPI_BYTE, group));
  else
    TW_MPI(MPI_Iallgatherv(MPI_IN_PLACE, 0, MPI_BYTE, buffer, counts, offsets, MPI_BYTE, group,
                           tw_new_request(&boxes->receives)));
  tw_switch_to(TW_PACK);
}

/* In a small group the root always goes on to compute while its part is on the way. */
TW_FUNCTION void tw_broadcast_parts(const tw_execution *now, tw_boxes *boxes, MPI_Comm group, tw_urgency urgency)
{
  const int members = tw_group_size(now, boxes->view);
  int member = 0;
  TW_EACH_OWNER(owner, boxes->owners) {
    if (!owner->is_in_group)
      continue;
    const int is_root = owner->rank == now->context->rank;
    tw_pending *pending = is_root ? &boxes->fetched.pending : &boxes->receives;
    for (long done = 0; done < owner->bytes; done += TILEWRIGHT_MESSAGE_LIMIT) {
      char *part = boxes->fetched.buffer + owner->start + done;
      const long bytes = tw_min(owner->bytes - done, TILEWRIGHT_MESSAGE_LIMIT);
      tw_switch_to(TW_WAIT);
      if (urgency == TW_NEEDED_AT_ONCE && members > TW_SMALL_GROUP)
        TW_MPI(MPI_Bcast(part, bytes, MPI_BYTE, member, group));
      else
        TW_MPI(MPI_Ibcast(part, bytes, MPI_BYTE, member, group, tw_new_request(pending)));
      tw_switch_to(TW_PACK);
      if (is_root)
        tw_count_sent(bytes, members - 1);
    }
    member++;
  }
}

/* Each member's part goes to all the others: in an all-gather if most have one and MPI can count the bytes, or else
 * in broadcasts. */
TW_FUNCTION void tw_fetch_within_group(const tw_execution *now, tw_boxes *boxes, tw_urgency urgency)
{
  const int members = tw_group_size(now, boxes->view);
  if (members == 1)
    return;
  const MPI_Comm group = tw_group_communicator(now, boxes->view);
  int senders = 0;
  TW_EACH_OWNER(owner, boxes->owners)
    senders += owner->is_in_group && owner->bytes;
  if (senders > tw_min(2, members - 1) && boxes->fetched.bytes <= TILEWRIGHT_MESSAGE_LIMIT)
    tw_all_gather(now, boxes, group, urgency);
  else
    tw_broadcast_parts(now, boxes, group, urgency);
}

/* Gives each box its elements. One with a single owner is used where it arrived, and any other is put together. */
TW_FUNCTION void tw_assemble_boxes(const tw_context *context, tw_boxes *boxes)
{
  char *buffer = boxes->fetched.buffer;
  int is_buffer_in_use = 0;
  TW_EACH_OWNER(owner, boxes->owners) {
    tw_copier copier = {context, boxes->view->array, NULL, buffer + owner->start, TW_FROM_BUFFER, NULL};
    for (tw_array *box = boxes->box; copier.cursor < buffer + owner->start + owner->bytes; box++) {
      const long part = tw_box_bytes(context, boxes->view, box, owner->rank);
      const long whole = tw_box_bytes(context, boxes->view, box, TW_ANY_OWNER);
      if (part && part == whole) {
        tw_lay_out(box, box->used, copier.cursor);
        copier.cursor += part;
        is_buffer_in_use = 1;
      } else if (part) {
        if (!box->owned)
          tw_allocate_box(box, whole);
        copier.box = box;
        tw_copy_owned(&copier, owner->rank, box->used);
      }
    }
  }
  if (!is_buffer_in_use && !boxes->fetched.pending.count) {
    tw_free_buffer(buffer);
    boxes->fetched = (tw_outgoing){0};
  }
}

TW_FUNCTION tw_boxes *tw_open_view(const tw_execution *now, int view)
{
  now->boxes[view] = tw_find_boxes(now, &now->phase->views[view], now->context->rank);
  return now->boxes[view];
}

TW_FUNCTION void tw_start_fetch(const tw_execution *now, int view, tw_urgency urgency)
{
  const tw_context *context = now->context;
  tw_boxes *boxes = tw_open_view(now, view);
  tw_divide_buffer(now, boxes, 1);
  tw_fetch_from_outside_group(now, boxes);
  TW_EACH_OWNER(owner, boxes->owners)
    if (owner->rank == context->rank && owner->bytes)
      tw_copy_in_place(context, boxes, owner->rank, boxes->fetched.buffer + owner->start, TW_TO_BUFFER);
  tw_fetch_within_group(now, boxes, urgency);
}

TW_FUNCTION void tw_finish_fetch(const tw_context *context, tw_boxes *boxes)
{
  tw_wait(&boxes->receives);
  tw_assemble_boxes(context, boxes);
}

/* Fills this rank's boxes from their owners. */
TW_FUNCTION void tw_fetch_view(const tw_execution *now, int view)
{
  tw_start_fetch(now, view, TW_NEEDED_AT_ONCE);
  tw_finish_fetch(now->context, now->boxes[view]);
}

/* Only starts that. */
TW_FUNCTION void tw_request_view(const tw_execution *now, int view) { tw_start_fetch(now, view, TW_NEEDED_LATER); }

/* Starts to fetch the other ranks' elements of the boxes. No two ranks share a halo. */
TW_FUNCTION void tw_request_halo(const tw_execution *now, int view)
{
  tw_boxes *boxes = tw_open_view(now, view);
  tw_divide_buffer(now, boxes, 0);
  tw_fetch_from_outside_group(now, boxes);
}

/* Puts them into the storage around this rank's own. */
TW_FUNCTION void tw_wait_for_halo(const tw_execution *now, int view)
{
  const tw_context *context = now->context;
  tw_boxes *boxes = now->boxes[view];
  const tw_array *array = &context->arrays[boxes->view->array];
  tw_wait(&boxes->receives);
  /* An input in the user's own memory is whole already, and may be constant. */
  if (array->written || array->owned || context->rank != 0 || context->homes[boxes->view->array].is_stale_on_root)
    TW_EACH_OWNER(owner, boxes->owners)
      if (owner->bytes)
        tw_copy_in_place(context, boxes, owner->rank, boxes->fetched.buffer + owner->start, TW_FROM_BUFFER);
}

TW_FUNCTION void tw_release_view(const tw_execution *now, int view) { tw_free_boxes(now->context, now->boxes[view]); }
