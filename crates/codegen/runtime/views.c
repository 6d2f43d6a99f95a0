/* Ranks that have the same boxes form a group, within which elements travel in one collective.
 * Between owner and holder they travel box by box, each in row-major order. */
#include "views.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

/* One rank's boxes of a view. Each is an array of which `used` is the box. */
typedef struct {
  const tw_view *view;
  long count;
  tw_array *boxes;
  tw_parcel parcel; /* in which boxes of a single owner stay as they arrived */
} tw_stage;

TW_FUNCTION tw_stage tw_find_boxes(const tw_team *team, int on, const tw_view *view, const long *when, int rank)
{
  const tw_array *array = &team->arrays[view->array];
  tw_stage stage = {.view = view, .count = 1};
  tw_range block[TW_MOST_DIMENSIONS];
  for (int axis = 0; axis < team->templates[on].axes; axis++)
    if (team->templates[on].cycle[axis] && !(view->shared >> axis & 1))
      stage.count *= tw_cell_count(&team->templates[on], axis, rank);
  stage.boxes = tw_memory(stage.count * sizeof *stage.boxes);
  for (long number = 0; tw_block(&team->templates[on], rank, view->shared, number, block); number++) {
    tw_array *box = &stage.boxes[number];
    *box = (tw_array){.bytes = array->bytes, .rank = array->rank};
    for (int d = 0; d < tw_max(1, array->rank); d++)
      box->used[d] = TW_NO_RANGE;
    view->widen(team->size, when, block, box->used);
    for (int d = 0; d < array->rank; d++)
      box->used[d] = (tw_range){tw_max(box->used[d].first, array->used[d].first), tw_min(box->used[d].last, array->used[d].last)};
  }
  return stage;
}

TW_FUNCTION long tw_box_bytes(const tw_team *team, const tw_stage *stage, const tw_array *box, int owner)
{
  return box->bytes * tw_count_owned(team, stage->view->array, owner, box->used);
}

TW_FUNCTION long tw_stage_bytes(const tw_team *team, const tw_stage *stage, int owner)
{
  long bytes = 0;
  for (const tw_array *box = stage->boxes; box < stage->boxes + stage->count; box++)
    bytes += tw_box_bytes(team, stage, box, owner);
  return bytes;
}

/* Combines the group's buffers in that of one member. MPI's own operators are wrong in some versions: for the
 * extremes of unsigned numbers in MPICH 4.0, and for sums of bytes in Open MPI 4.1. So the type only gives the size. */
TW_FUNCTION void tw_reduce(const tw_view *view, char *buffer, int count, long size, int is_root, int root, MPI_Comm group)
{
  const MPI_Datatype types[] = {MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T};
  MPI_Op combine;
  TW_MPI(MPI_Op_create((MPI_User_function *)(void (*)(void))view->combine, 1, &combine));
  TW_MPI(MPI_Reduce(is_root ? MPI_IN_PLACE : buffer, is_root ? buffer : NULL, count, types[__builtin_ctzl(size)], combine, root, group));
  TW_MPI(MPI_Op_free(&combine));
}

/* A copy between a buffer and a box, or without a box the rank's own elements. */
typedef struct {
  const tw_team *team;
  const tw_view *view;
  const tw_array *box;
  char *cursor;
  int unpacking;
} tw_copier;

TW_FUNCTION void tw_copy_run(void *state, const long *subscripts, long length)
{
  tw_copier *it = state;
  const tw_array *array = it->box ? it->box : &it->team->arrays[it->view->array];
  char *elements = it->box ? tw_address(array, subscripts) : tw_locate(it->team, it->view->array, subscripts);
  const long bytes = array->bytes, step = tw_step(array), piece = step == bytes ? 1 << 20 : 1;
  if (!it->unpacking)
    tw_copy(it->cursor, bytes, elements, step, length, bytes);
  else if (it->box || it->view->kind != TW_REDUCED)
    tw_copy(elements, step, it->cursor, bytes, length, bytes);
  else
    for (long done = 0; done < length; done += piece)
      it->view->combine(it->cursor + done * bytes, elements + done * step, &(int){tw_min(piece, length - done)}, NULL);
  it->cursor += length * bytes;
}

/* Copies the owner's elements of all boxes between a buffer and the boxes, or the owner's storage. */
TW_FUNCTION char *tw_copy_stage(const tw_team *team, const tw_stage *stage, int owner, char *buffer, int in_boxes, int unpacking)
{
  tw_copier copier = {team, stage->view, NULL, buffer, unpacking};
  for (const tw_array *box = stage->boxes; box < stage->boxes + stage->count; box++) {
    copier.box = in_boxes ? box : NULL;
    tw_walk(team, stage->view->array, owner, box->used, tw_copy_run, &copier);
  }
  return buffer;
}

/* The first rank of the group that a rank is in. */
TW_FUNCTION int tw_leader(const tw_template *on, int axes, int rank)
{
  int leader = rank;
  for (int axis = 0; axis < on->axes; axis++)
    leader -= (axes >> axis & 1) * tw_position(on, axis, rank) * on->stride[axis];
  return leader;
}

TW_FUNCTION int tw_is_in_group(const tw_team *team, int on, const tw_view *view, int peer)
{
  return tw_leader(&team->templates[on], view->shared, peer) == tw_leader(&team->templates[on], view->shared, team->rank);
}

/* All ranks call it. Returns the size of this rank's group, whose communicator is made when it is first needed. */
TW_FUNCTION int tw_join_group(tw_team *team, int on, int axes, MPI_Comm *ranks)
{
  int members = 1;
  for (int axis = 0; axis < team->templates[on].axes; axis++)
    members *= axes >> axis & 1 ? team->templates[on].shape[axis] : 1;
  tw_group *group = team->post->groups;
  while (group && (group->on != on || group->axes != axes))
    group = group->next;
  if (!group && 1 < members && members < team->ranks) {
    group = tw_memory(sizeof *group);
    *group = (tw_group){.on = on, .axes = axes, .next = team->post->groups};
    TW_MPI(MPI_Comm_split(team->post->all, tw_leader(&team->templates[on], axes, team->rank), team->rank, &group->ranks));
    team->post->groups = group;
  }
  *ranks = group ? group->ranks : team->post->all;
  return members;
}

/* The part of each member of the group, which starts at `starts[its rank]`, goes to all the others. */
TW_FUNCTION void tw_spread(tw_team *team, int on, tw_stage *stage, const long *starts, tw_pending *incoming)
{
  MPI_Comm group;
  const int members = tw_join_group(team, on, stage->view->shared, &group);
  if (members == 1)
    return;
  int *counts = tw_memory(2 * members * sizeof *counts), *offsets = counts + members, givers = 0;
  const int fits = starts[team->ranks] <= TILEWRIGHT_MESSAGE_LIMIT;
  for (int peer = 0, member = 0; peer < team->ranks; peer++)
    if (tw_is_in_group(team, on, stage->view, peer)) {
      counts[member] = fits * (starts[peer + 1] - starts[peer]);
      offsets[member] = fits * starts[peer];
      givers += counts[member++] > 0;
    }
  if (givers > 1) {
    tw_switch_to(TW_WAIT);
    TW_MPI(MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, stage->parcel.buffer, counts, offsets, MPI_BYTE, group));
    tw_switch_to(TW_PACK);
    if (starts[team->rank + 1] > starts[team->rank])
      tw_count_sent(starts[team->rank + 1] - starts[team->rank], members - 1);
  }
  for (int peer = 0, member = 0; givers <= 1 && peer < team->ranks; peer++) {
    if (!tw_is_in_group(team, on, stage->view, peer))
      continue;
    for (long done = starts[peer], part; done < starts[peer + 1]; done += part) {
      part = tw_min(starts[peer + 1] - done, TILEWRIGHT_MESSAGE_LIMIT);
      /* The root goes on to compute while its part is on the way. */
      TW_MPI(MPI_Ibcast(stage->parcel.buffer + done, part, MPI_BYTE, member, group,
                        tw_new_request(peer == team->rank ? &stage->parcel.pending : incoming)));
      tw_count_sent(part, peer == team->rank ? members - 1 : 0);
    }
    member++;
  }
  free(counts);
}

TW_FUNCTION void tw_own_memory(tw_array *box, long bytes) { tw_lay_out(box, box->used, box->owned = tw_memory(bytes)); }

/* Gives each box its elements from the owners' parts of the parcel. */
TW_FUNCTION void tw_place_boxes(const tw_team *team, tw_stage *stage, const long *starts)
{
  int is_in_use = 0;
  for (int owner = 0; owner < team->ranks; owner++) {
    tw_copier copier = {team, stage->view, NULL, stage->parcel.buffer + starts[owner], 1};
    for (tw_array *box = stage->boxes; copier.cursor < stage->parcel.buffer + starts[owner + 1]; box++) {
      const long part = tw_box_bytes(team, stage, box, owner), whole = tw_box_bytes(team, stage, box, -1);
      if (part && part == whole) {
        tw_lay_out(box, box->used, copier.cursor);
        copier.cursor += part;
        is_in_use = 1;
      } else if (part) {
        if (!box->owned)
          tw_own_memory(box, whole);
        copier.box = box;
        tw_walk(team, stage->view->array, owner, box->used, tw_copy_run, &copier);
      }
    }
  }
  if (!is_in_use && !stage->parcel.pending.count) {
    tw_free_buffer(stage->parcel.buffer);
    stage->parcel = (tw_parcel){0};
  }
}

/* All ranks call it before the phase. Returns this rank's boxes, filled. */
TW_FUNCTION tw_stage tw_open_view(tw_team *team, int on, const tw_view *view, const long *when)
{
  tw_stage stage = tw_find_boxes(team, on, view, when, team->rank);
  if (view->kind == TW_REDUCED) {
    for (tw_array *box = stage.boxes; box < stage.boxes + stage.count; box++) {
      const long bytes = tw_box_bytes(team, &stage, box, -1);
      tw_own_memory(box, bytes);
      tw_copy(box->owned, box->bytes, view->identity, 0, bytes / box->bytes, box->bytes);
    }
    return stage;
  }
  long *starts = tw_memory((team->ranks + 1) * sizeof *starts);
  starts[0] = 0;
  for (int owner = 0; owner < team->ranks; owner++)
    starts[owner + 1] = starts[owner] + (view->kind == TW_HALO && owner == team->rank ? 0 : tw_stage_bytes(team, &stage, owner));
  stage.parcel.buffer = tw_buffer(stage.parcel.bytes = starts[team->ranks]);

  tw_pending incoming = {0};
  for (int peer = 0; peer < team->ranks; peer++) {
    if (tw_is_in_group(team, on, view, peer))
      continue;
    tw_post_bytes(team, stage.parcel.buffer + starts[peer], starts[peer + 1] - starts[peer], peer, TW_VIEW_TAG, 0, &incoming);
    const tw_stage theirs = tw_find_boxes(team, on, view, when, peer);
    const long bytes = tw_stage_bytes(team, &theirs, team->rank);
    if (bytes)
      tw_send_away(team, tw_copy_stage(team, &theirs, team->rank, tw_buffer(bytes), 0, 0), bytes, peer, TW_VIEW_TAG);
    free(theirs.boxes);
  }
  if (view->kind != TW_HALO)
    tw_copy_stage(team, &stage, team->rank, stage.parcel.buffer + starts[team->rank], 0, 0);
  tw_spread(team, on, &stage, starts, &incoming);
  tw_wait(&incoming);
  if (view->kind != TW_HALO)
    tw_place_boxes(team, &stage, starts);
  /* An input that is not ours is whole already, and may be constant. */
  else if (team->arrays[view->array].written || team->arrays[view->array].owned)
    for (int owner = 0; owner < team->ranks; owner++)
      if (owner != team->rank)
        tw_copy_stage(team, &stage, owner, stage.parcel.buffer + starts[owner], 0, 1);
  free(starts);
  return stage;
}

/* Hands what this rank's group has in its boxes to the owners within the group. */
TW_FUNCTION void tw_return_within_group(tw_team *team, int on, const tw_stage *stage)
{
  MPI_Comm group;
  const int members = tw_join_group(team, on, stage->view->shared, &group);
  const long size = team->arrays[stage->view->array].bytes, most = tw_max(1, TILEWRIGHT_MESSAGE_LIMIT / size) * size;
  for (int owner = 0, member = 0; owner < team->ranks; owner++) {
    if (!tw_is_in_group(team, on, stage->view, owner))
      continue;
    const long bytes = tw_stage_bytes(team, stage, owner);
    char *buffer = tw_copy_stage(team, stage, owner, tw_buffer(bytes), 1, 0);
    tw_switch_to(TW_WAIT);
    for (long done = 0; members > 1 && done < bytes; done += most) {
      const long part = tw_min(bytes - done, most);
      tw_reduce(stage->view, buffer + done, part / size, size, owner == team->rank, member, group);
      tw_count_sent(part, owner != team->rank);
    }
    tw_switch_to(TW_PACK);
    if (owner == team->rank)
      tw_copy_stage(team, stage, owner, buffer, 0, 1);
    tw_free_buffer(buffer);
    member++;
  }
}

/* All ranks call it after the phase. */
TW_FUNCTION void tw_close_view(tw_team *team, int on, tw_stage *stage, const long *when)
{
  const tw_view *view = stage->view;
  for (int owner = 0; view->kind >= TW_MOVED && owner < team->ranks; owner++) {
    const long bytes = tw_is_in_group(team, on, view, owner) ? 0 : tw_stage_bytes(team, stage, owner);
    if (bytes)
      tw_send_away(team, tw_copy_stage(team, stage, owner, tw_buffer(bytes), 1, 0), bytes, owner, TW_VIEW_TAG);
  }
  if (view->kind >= TW_MOVED)
    tw_return_within_group(team, on, stage);
  tw_release(stage->boxes, stage->count);
  free(stage->boxes);
  if (stage->parcel.pending.count)
    tw_hand_over(team->post, stage->parcel);
  else
    tw_free_buffer(stage->parcel.buffer);

  for (int peer = 0; view->kind >= TW_MOVED && peer < team->ranks; peer++) {
    if (tw_is_in_group(team, on, view, peer))
      continue;
    const tw_stage theirs = tw_find_boxes(team, on, view, when, peer);
    const long bytes = tw_stage_bytes(team, &theirs, team->rank);
    char *buffer = tw_buffer(bytes);
    tw_pending incoming = {0};
    tw_post_bytes(team, buffer, bytes, peer, TW_VIEW_TAG, 0, &incoming);
    tw_wait(&incoming);
    tw_free_buffer(tw_copy_stage(team, &theirs, team->rank, buffer, 0, 1));
    free(theirs.boxes);
  }
}
