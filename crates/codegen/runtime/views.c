/* The operations on views.
 *
 * Ranks that have the same boxes form a group, such as a row of the grid in a matrix product. Elements whose owner is
 * in the group travel in one collective, and others in a message to each rank. Either way they travel box by box, each
 * in row-major order. */
#include "phases.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

struct tw_boxes {
  const tw_view *view;
  long count;    /* one for each of the rank's blocks along the cyclic axes that are not shared */
  tw_array *box; /* each is an array whose `used` ranges are the box */
  /* What was fetched, ordered by owner. A box with a single owner stays there, and broadcasts may still read it. */
  tw_outgoing fetched;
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
  tw_boxes *boxes = tw_memory(sizeof *boxes);
  *boxes = (tw_boxes){.view = view, .count = tw_block_count(grid, rank, view->shared)};
  boxes->box = tw_memory(boxes->count * sizeof *boxes->box);
  tw_range block[TW_MOST_DIMENSIONS];
  for (long number = 0; tw_block(grid, rank, view->shared, number, block); number++) {
    tw_array *box = &boxes->box[number];
    *box = (tw_array){.bytes = array->bytes, .rank = array->rank};
    for (int d = 0; d < tw_max(1, array->rank); d++)
      box->used[d] = TW_NO_RANGE;
    view->widen(now->context->size, now->iteration, block, box->used);
    for (int d = 0; d < array->rank; d++) {
      box->used[d].first = tw_max(box->used[d].first, array->used[d].first);
      box->used[d].last = tw_min(box->used[d].last, array->used[d].last);
    }
  }
  return boxes;
}

TW_FUNCTION void tw_free_boxes(tw_context *context, tw_boxes *boxes)
{
  tw_release(boxes->box, boxes->count);
  if (boxes->fetched.pending.count)
    tw_queue_send(context->transport, boxes->fetched);
  else
    tw_free_buffer(boxes->fetched.buffer);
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
  box->owned = tw_memory(bytes);
  tw_lay_out(box, box->used, box->owned);
}

/* Copies the owner's elements within the boxes' bounds between a buffer and this rank's storage in place. */
TW_FUNCTION void tw_copy_in_place(const tw_context *context, const tw_boxes *boxes, int owner, char *buffer,
                                  tw_copy_direction direction)
{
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
  tw_group *group = tw_memory(sizeof *group);
  *group = (tw_group){.template_id = now->phase->template_id, .axes = view->shared, .next = transport->groups};
  TW_MPI(MPI_Comm_split(transport->communicator, tw_group_leader(now, view, me), me, &group->communicator));
  transport->groups = group;
  return group->communicator;
}

/* Makes the buffer for what is fetched. Returns where each rank's part starts in it, and last where they end. */
TW_FUNCTION long *tw_divide_buffer(const tw_context *context, tw_boxes *boxes, int has_own_part)
{
  long *starts = tw_memory((context->ranks + 1) * sizeof *starts);
  starts[0] = 0;
  for (int owner = 0; owner < context->ranks; owner++) {
    starts[owner + 1] = starts[owner];
    if (owner != context->rank || has_own_part)
      starts[owner + 1] += tw_owned_bytes(context, boxes, owner);
  }
  boxes->fetched.bytes = starts[context->ranks];
  boxes->fetched.buffer = tw_buffer(boxes->fetched.bytes);
  return starts;
}

/* Starts to receive the parts of the owners outside the group, and to send them what this rank owns of their boxes. */
TW_FUNCTION void tw_fetch_from_outside_group(const tw_execution *now, const tw_boxes *boxes, const long *starts,
                                             tw_pending *receives)
{
  tw_context *context = now->context;
  for (int peer = 0; peer < context->ranks; peer++) {
    if (tw_is_in_group(now, boxes->view, peer))
      continue;
    char *part = boxes->fetched.buffer + starts[peer];
    tw_start_transfer(context, TW_RECEIVING, part, starts[peer + 1] - starts[peer], peer, TW_VIEW_TAG, receives);
    tw_boxes *theirs = tw_find_boxes(now, boxes->view, peer);
    const long bytes = tw_owned_bytes(context, theirs, context->rank);
    if (bytes) {
      char *buffer = tw_buffer(bytes);
      tw_copy_in_place(context, theirs, context->rank, buffer, TW_TO_BUFFER);
      tw_send_buffer(context, buffer, bytes, peer, TW_VIEW_TAG);
    }
    tw_free_boxes(context, theirs);
  }
}

TW_FUNCTION void tw_all_gather(const tw_execution *now, tw_boxes *boxes, const long *starts, MPI_Comm group)
{
  const int me = now->context->rank;
  const int members = tw_group_size(now, boxes->view);
  int *counts = tw_memory(2 * members * sizeof *counts);
  int *offsets = counts + members;
  for (int peer = 0, member = 0; peer < now->context->ranks; peer++)
    if (tw_is_in_group(now, boxes->view, peer)) {
      counts[member] = starts[peer + 1] - starts[peer];
      offsets[member] = starts[peer];
      member++;
    }
  tw_switch_to(TW_WAIT);
  TW_MPI(MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, boxes->fetched.buffer, counts, offsets, MPI_BYTE, group));
  tw_switch_to(TW_PACK);
  if (starts[me + 1] > starts[me])
    tw_count_sent(starts[me + 1] - starts[me], members - 1);
  free(counts);
}

TW_FUNCTION void tw_broadcast_parts(const tw_execution *now, tw_boxes *boxes, const long *starts, MPI_Comm group,
                                    tw_pending *receives)
{
  for (int owner = 0, member = 0; owner < now->context->ranks; owner++) {
    if (!tw_is_in_group(now, boxes->view, owner))
      continue;
    /* The root goes on to compute while its part is on the way. */
    const int is_root = owner == now->context->rank;
    tw_pending *pending = is_root ? &boxes->fetched.pending : receives;
    for (long done = starts[owner]; done < starts[owner + 1]; done += TILEWRIGHT_MESSAGE_LIMIT) {
      const long part = tw_min(starts[owner + 1] - done, TILEWRIGHT_MESSAGE_LIMIT);
      TW_MPI(MPI_Ibcast(boxes->fetched.buffer + done, part, MPI_BYTE, member, group, tw_new_request(pending)));
      if (is_root)
        tw_count_sent(part, tw_group_size(now, boxes->view) - 1);
    }
    member++;
  }
}

/* Each member's part goes to all the others: in an all-gather if several have one and MPI can count the bytes, or else
 * in broadcasts. */
TW_FUNCTION void tw_fetch_within_group(const tw_execution *now, tw_boxes *boxes, const long *starts,
                                       tw_pending *receives)
{
  if (tw_group_size(now, boxes->view) == 1)
    return;
  const MPI_Comm group = tw_group_communicator(now, boxes->view);
  int owners = 0;
  for (int peer = 0; peer < now->context->ranks; peer++)
    if (tw_is_in_group(now, boxes->view, peer) && starts[peer + 1] > starts[peer])
      owners++;
  if (owners > 1 && boxes->fetched.bytes <= TILEWRIGHT_MESSAGE_LIMIT)
    tw_all_gather(now, boxes, starts, group);
  else
    tw_broadcast_parts(now, boxes, starts, group, receives);
}

/* Gives each box its elements. One with a single owner is used where it arrived, and any other is put together. */
TW_FUNCTION void tw_assemble_boxes(const tw_context *context, tw_boxes *boxes, const long *starts)
{
  char *buffer = boxes->fetched.buffer;
  int is_buffer_in_use = 0;
  for (int owner = 0; owner < context->ranks; owner++) {
    tw_copier copier = {context, boxes->view->array, NULL, buffer + starts[owner], TW_FROM_BUFFER, NULL};
    for (tw_array *box = boxes->box; copier.cursor < buffer + starts[owner + 1]; box++) {
      const long part = tw_box_bytes(context, boxes->view, box, owner);
      const long whole = tw_box_bytes(context, boxes->view, box, TW_ANY_OWNER);
      if (part && part == whole) {
        tw_lay_out(box, box->used, copier.cursor);
        copier.cursor += part;
        is_buffer_in_use = 1;
      } else if (part) {
        if (!box->owned)
          tw_allocate_box(box, whole);
        copier.box = box;
        tw_copy_owned(&copier, owner, box->used);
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

/* Fills this rank's boxes from their owners. */
TW_FUNCTION void tw_fetch_view(const tw_execution *now, int view)
{
  const tw_context *context = now->context;
  tw_boxes *boxes = tw_open_view(now, view);
  long *starts = tw_divide_buffer(context, boxes, 1);
  tw_pending receives = {0};
  tw_fetch_from_outside_group(now, boxes, starts, &receives);
  tw_copy_in_place(context, boxes, context->rank, boxes->fetched.buffer + starts[context->rank], TW_TO_BUFFER);
  tw_fetch_within_group(now, boxes, starts, &receives);
  tw_wait(&receives);
  tw_assemble_boxes(context, boxes, starts);
  free(starts);
}

/* Fetches the other ranks' elements of the boxes into the storage around this rank's own. No two ranks share a halo. */
TW_FUNCTION void tw_fetch_halo(const tw_execution *now, int view)
{
  const tw_context *context = now->context;
  tw_boxes *boxes = tw_open_view(now, view);
  const tw_array *array = &context->arrays[boxes->view->array];
  long *starts = tw_divide_buffer(context, boxes, 0);
  tw_pending receives = {0};
  tw_fetch_from_outside_group(now, boxes, starts, &receives);
  tw_wait(&receives);
  /* An input in the user's own memory is whole already, and may be constant. */
  if (array->written || array->owned || context->rank != 0 || context->homes[boxes->view->array].is_stale_on_root)
    for (int owner = 0; owner < context->ranks; owner++)
      if (owner != context->rank)
        tw_copy_in_place(context, boxes, owner, boxes->fetched.buffer + starts[owner], TW_FROM_BUFFER);
  free(starts);
}

/* Fills this rank's boxes with the identity of the view's reduction. */
TW_FUNCTION void tw_clear_view(const tw_execution *now, int view)
{
  tw_boxes *boxes = tw_open_view(now, view);
  for (tw_array *box = boxes->box; box < boxes->box + boxes->count; box++) {
    const long bytes = tw_box_bytes(now->context, boxes->view, box, TW_ANY_OWNER);
    tw_allocate_box(box, bytes);
    tw_copy(box->owned, box->bytes, boxes->view->identity, 0, bytes / box->bytes, box->bytes);
  }
}

TW_FUNCTION void tw_release_view(const tw_execution *now, int view) { tw_free_boxes(now->context, now->boxes[view]); }

/* Combines the group's buffers in that of the member `root`. MPI's own operators are wrong in some versions: for the
 * extremes of unsigned numbers in MPICH 4.0, and for sums of bytes in Open MPI 4.1. So the type only gives the size. */
TW_FUNCTION void tw_reduce_buffer(const tw_execution *now, const tw_view *view, char *buffer, long bytes, int is_root,
                                  int root, MPI_Comm group)
{
  const MPI_Datatype types[] = {MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T};
  const long size = now->context->arrays[view->array].bytes;
  const long most = tw_max(1, TILEWRIGHT_MESSAGE_LIMIT / size) * size;
  for (long done = 0; done < bytes; done += most) {
    const long part = tw_min(bytes - done, most);
    void *from = is_root ? MPI_IN_PLACE : buffer + done;
    void *into = is_root ? buffer + done : NULL;
    MPI_Op combine;
    TW_MPI(MPI_Op_create((MPI_User_function *)(void (*)(void))view->combine, 1, &combine));
    TW_MPI(MPI_Reduce(from, into, part / size, types[__builtin_ctzl(size)], combine, root, group));
    TW_MPI(MPI_Op_free(&combine));
    if (!is_root)
      tw_count_sent(part, 1);
  }
}

/* Hands what the group has in its boxes to the owners within the group. Only a reduction's group has several ranks. */
TW_FUNCTION void tw_return_within_group(const tw_execution *now, const tw_boxes *boxes)
{
  const tw_context *context = now->context;
  const int is_alone = tw_group_size(now, boxes->view) == 1;
  const MPI_Comm group = is_alone ? context->transport->communicator : tw_group_communicator(now, boxes->view);
  for (int owner = 0, member = 0; owner < context->ranks; owner++) {
    if (!tw_is_in_group(now, boxes->view, owner))
      continue;
    const long bytes = tw_owned_bytes(context, boxes, owner);
    char *buffer = tw_pack_boxes(context, boxes, owner, bytes);
    tw_switch_to(TW_WAIT);
    if (!is_alone)
      tw_reduce_buffer(now, boxes->view, buffer, bytes, owner == context->rank, member, group);
    tw_switch_to(TW_PACK);
    if (owner == context->rank)
      tw_copy_in_place(context, boxes, owner, buffer, TW_FROM_BUFFER);
    tw_free_buffer(buffer);
    member++;
  }
}

TW_FUNCTION void tw_return_outside_group(const tw_execution *now, const tw_boxes *boxes)
{
  const tw_context *context = now->context;
  for (int owner = 0; owner < context->ranks; owner++) {
    if (tw_is_in_group(now, boxes->view, owner))
      continue;
    const long bytes = tw_owned_bytes(context, boxes, owner);
    if (bytes)
      tw_send_buffer(context, tw_pack_boxes(context, boxes, owner, bytes), bytes, owner, TW_VIEW_TAG);
  }
}

/* Takes this rank's elements back from the boxes of the ranks outside its group, one rank at a time. */
TW_FUNCTION void tw_take_back_from_outside_group(const tw_execution *now, const tw_view *view)
{
  tw_context *context = now->context;
  for (int peer = 0; peer < context->ranks; peer++) {
    if (tw_is_in_group(now, view, peer))
      continue;
    tw_boxes *theirs = tw_find_boxes(now, view, peer);
    const long bytes = tw_owned_bytes(context, theirs, context->rank);
    char *buffer = tw_buffer(bytes);
    tw_pending receive = {0};
    tw_start_transfer(context, TW_RECEIVING, buffer, bytes, peer, TW_VIEW_TAG, &receive);
    tw_wait(&receive);
    tw_copy_in_place(context, theirs, context->rank, buffer, TW_FROM_BUFFER);
    tw_free_buffer(buffer);
    tw_free_boxes(context, theirs);
  }
}

/* Returns the boxes' elements to their owners. The boxes are released before more arrives, to keep the peak low. */
TW_FUNCTION void tw_write_back_view(const tw_execution *now, int view)
{
  tw_return_outside_group(now, now->boxes[view]);
  tw_return_within_group(now, now->boxes[view]);
  tw_release_view(now, view);
  tw_take_back_from_outside_group(now, &now->phase->views[view]);
}

/* Partial results go the same way. Since their view has a `combine`, they join the owners' elements as they arrive. */
TW_FUNCTION void tw_reduce_view(const tw_execution *now, int view) { tw_write_back_view(now, view); }
