/* The views whose elements go back to their owners: partial results, and redistributed arrays. */
#include "phases.h"

#include <mpi.h>
#include <string.h>

/* Joins one partial result into another. */
TW_FUNCTION void tw_join_partial(const tw_view *view, void *from, void *into)
{
  int count = 1;
  view->combine(from, into, &count, NULL);
}

/* Fills this rank's boxes with the identity of the view's reduction. */
TW_FUNCTION void tw_clear_view(const tw_execution *now, int view)
{
  tw_boxes *boxes = tw_open_view(now, view);
  for (tw_array *box = boxes->box; box < boxes->box + boxes->count; box++) {
    const long bytes = tw_box_bytes(now->context, boxes->view, box, TW_ANY_OWNER);
    tw_allocate_box(box, bytes);
    tw_copy((char *)box->owned, box->bytes, (const char *)boxes->view->identity, 0, bytes / box->bytes, box->bytes);
  }
}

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
    const int root = member++;
    if (!bytes)
      continue;
    char *buffer = tw_pack_boxes(context, boxes, owner, bytes);
    tw_switch_to(TW_WAIT);
    if (!is_alone)
      tw_reduce_buffer(now, boxes->view, buffer, bytes, owner == context->rank, root, group);
    tw_switch_to(TW_PACK);
    if (owner == context->rank)
      tw_copy_in_place(context, boxes, owner, buffer, TW_FROM_BUFFER);
    tw_free_buffer(buffer);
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

/* Several scalars travel in one message, each in a slot of 8 bytes. */
typedef union {
  long integer;
  double real;
} tw_slot;

/* The views of the scalars that this thread is reducing, since MPI gives an operator no argument of ours. */
static __thread struct {
  const tw_view *all;
  const long *numbers;
  int count;
} tw_joined;

TW_FUNCTION void tw_combine_slots(void *from, void *into, int *count, MPI_Datatype *type)
{
  (void)type;
  for (int slot = 0; slot < *count * tw_joined.count; slot++) {
    const tw_view *view = &tw_joined.all[tw_joined.numbers[slot % tw_joined.count]];
    tw_join_partial(view, (tw_slot *)from + slot, (tw_slot *)into + slot);
  }
}

/* Reduces the views of several scalars to rank 0, in one collective. */
TW_FUNCTION void tw_reduce_scalars(const tw_execution *now, int count, const long *views)
{
  const tw_context *context = now->context;
  tw_slot own[count], totals[count];
  memset(own, 0, sizeof own);
  for (int slot = 0; slot < count; slot++) {
    const tw_boxes *boxes = now->boxes[views[slot]];
    const long bytes = context->arrays[boxes->view->array].bytes;
    memcpy(&own[slot], boxes->view->identity, bytes);
    for (const tw_array *box = boxes->box; box < boxes->box + boxes->count; box++)
      if (tw_length(box->used[0]))
        tw_join_partial(boxes->view, box->base, &own[slot]);
  }
  MPI_Datatype type;
  MPI_Op combine;
  tw_joined.all = now->phase->views;
  tw_joined.numbers = views;
  tw_joined.count = count;
  TW_MPI(MPI_Type_contiguous(sizeof own, MPI_BYTE, &type));
  TW_MPI(MPI_Type_commit(&type));
  TW_MPI(MPI_Op_create((MPI_User_function *)(void (*)(void))tw_combine_slots, 1, &combine));
  tw_switch_to(TW_WAIT);
  TW_MPI(MPI_Reduce(own, totals, 1, type, combine, 0, context->transport->communicator));
  tw_switch_to(TW_PACK);
  TW_MPI(MPI_Op_free(&combine));
  TW_MPI(MPI_Type_free(&type));
  if (context->rank != 0)
    tw_count_sent(sizeof own, 1);
  for (int slot = 0; slot < count; slot++) {
    const tw_view *view = &now->phase->views[views[slot]];
    if (context->rank == 0)
      tw_join_partial(view, &totals[slot], context->arrays[view->array].base);
    tw_release_view(now, views[slot]);
  }
}
