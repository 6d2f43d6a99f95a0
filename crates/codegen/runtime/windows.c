/* The box that a rank stores of each array, and the other ranks whose boxes overlap it. */
#include "context.h"

#include <stdlib.h>
#include <string.h>

TW_FUNCTION void tw_widen_homes(tw_context *context, const tw_window *windows, int count)
{
  tw_range block[TW_MOST_DIMENSIONS];
  for (const tw_window *window = windows; window < windows + count; window++)
    for (long number = 0; tw_block(&context->templates[window->template_id], context->rank, 0, number, block); number++)
      window->widen(context->size, block, context->homes);
}

/* Completes the array's `held` ranges: the least box around the rank's windows and its own elements. */
TW_FUNCTION void tw_find_held(tw_context *context, int a)
{
  const tw_array *array = &context->arrays[a];
  tw_home *home = &context->homes[a];
  const int holder = tw_holder(context, a);
  const int owns_any = tw_count_owned(context, a, holder, array->used) > 0;
  home->compact = !home->windowed && !array->pointers;
  for (int d = 0; d < array->rank; d++) {
    tw_range *held = &home->held[d];
    *held = (tw_range){tw_max(held->first, array->used[d].first), tw_min(held->last, array->used[d].last)};
    if (!tw_length(*held))
      *held = TW_NO_RANGE;
    if (owns_any)
      TW_EACH_OWNED(part, context, a, d, holder, array->used[d])
        tw_reach(held, tw_local(context, a, d, part.first), tw_local(context, a, d, part.last));
  }
}

/* What two ranks both store. Rank 0 hands out the scalars that are only read, so those do not count. */
typedef enum { TW_SHARE_NOTHING, TW_SHARE_INPUTS, TW_SHARE_RESULTS } tw_sharing;

TW_FUNCTION tw_sharing tw_find_sharing(const tw_context *one, const tw_context *other)
{
  tw_sharing sharing = TW_SHARE_NOTHING;
  for (int a = 0; a < one->count; a++) {
    int do_overlap = one->homes[a].windowed && (one->arrays[a].written || one->arrays[a].rank);
    for (int d = 0; d < one->arrays[a].rank; d++) {
      const tw_range first = one->homes[a].held[d], second = other->homes[a].held[d];
      if (tw_max(first.first, second.first) > tw_min(first.last, second.last))
        do_overlap = 0;
    }
    if (do_overlap && one->arrays[a].written)
      return TW_SHARE_RESULTS;
    if (do_overlap)
      sharing = TW_SHARE_INPUTS;
  }
  return sharing;
}

/* The context with another rank's `held` ranges, in `homes`. */
TW_FUNCTION tw_context tw_as_seen_by(const tw_context *context, int rank, tw_home *homes, const tw_window *windows,
                                     int count)
{
  tw_context theirs = *context;
  theirs.rank = rank;
  theirs.homes = (tw_home *)memcpy(homes, context->homes, context->count * sizeof *homes);
  tw_widen_homes(&theirs, windows, count);
  for (int a = 0; a < context->count; a++)
    if (homes[a].windowed)
      tw_find_held(&theirs, a);
  return theirs;
}

/* Looks at every other rank once, so that a step of a stencil need not. */
TW_FUNCTION void tw_find_neighbours(tw_context *context, const tw_window *windows, int count)
{
  tw_home own_homes[context->count], peers_homes[context->count];
  const tw_context own = tw_as_seen_by(context, context->rank, own_homes, windows, count);
  char *sharing = (char *)tw_memory(context->ranks);
  for (int peer = 0; peer < context->ranks; peer++) {
    const tw_context theirs = tw_as_seen_by(context, peer, peers_homes, windows, count);
    sharing[peer] = peer == context->rank ? TW_SHARE_NOTHING : tw_find_sharing(&own, &theirs);
  }
  context->neighbours = (int *)tw_memory(context->ranks * sizeof *context->neighbours);
  for (int peer = 0; peer < context->ranks; peer++)
    if (sharing[peer] == TW_SHARE_RESULTS)
      context->neighbours[context->neighbour_count++] = peer;
  context->sharer_count = context->neighbour_count;
  for (int peer = 0; peer < context->ranks; peer++)
    if (sharing[peer] == TW_SHARE_INPUTS)
      context->neighbours[context->sharer_count++] = peer;
  free(sharing);
}

/* A host loop calls its regions again and again, so the neighbours of the last few calls are remembered. */
enum { TW_REMEMBERED_CALLS = 64, TW_REMEMBERED_SHARERS = 30, TW_LONGEST_KEY = 255 };

/* All that the neighbours depend on. It is too long to remember if `length` exceeds the room. */
typedef struct {
  long length, words[TW_LONGEST_KEY];
} tw_key;

static struct tw_remembered {
  tw_key key;
  int neighbour_count, sharer_count, neighbours[TW_REMEMBERED_SHARERS];
} *tw_remembered;
static unsigned tw_remembered_count;

TW_FUNCTION void tw_add_to_key(tw_key *key, const void *words, long count)
{
  if (key->length + count <= TW_LONGEST_KEY)
    memcpy(key->words + key->length, words, count * sizeof *key->words);
  key->length += count;
}

TW_FUNCTION void tw_add_template_to_key(tw_key *key, const tw_template *grid)
{
  tw_add_to_key(key, grid->span, 2 * grid->axes);
  tw_add_to_key(key, grid->reach, 2 * grid->axes);
}

TW_FUNCTION tw_key tw_key_of_call(const tw_context *context, const tw_window *windows, int count, int size_count)
{
  tw_key key = {0};
  const long asker[] = {(long)windows->widen, context->rank, context->ranks};
  tw_add_to_key(&key, asker, 3);
  if (size_count)
    tw_add_to_key(&key, context->size, size_count);
  for (const tw_window *window = windows; window < windows + count; window++)
    tw_add_template_to_key(&key, &context->templates[window->template_id]);
  for (int a = 0; a < context->count; a++)
    if (context->homes[a].windowed)
      tw_add_template_to_key(&key, tw_template_of(context, a));
  return key;
}

TW_FUNCTION void tw_recall_neighbours(tw_context *context, const tw_window *windows, int count, int size_count)
{
  const tw_key key = tw_key_of_call(context, windows, count, size_count);
  for (unsigned call = 0; call < tw_remembered_count && call < TW_REMEMBERED_CALLS; call++) {
    const struct tw_remembered *known = &tw_remembered[call];
    if (!memcmp(&known->key, &key, sizeof key)) {
      context->neighbours = (int *)memcpy(tw_memory(sizeof known->neighbours), known->neighbours, sizeof known->neighbours);
      context->neighbour_count = known->neighbour_count;
      context->sharer_count = known->sharer_count;
      return;
    }
  }
  tw_find_neighbours(context, windows, count);
  if (key.length > TW_LONGEST_KEY || context->sharer_count > TW_REMEMBERED_SHARERS)
    return;
  if (!tw_remembered)
    tw_remembered = (struct tw_remembered *)tw_memory(TW_REMEMBERED_CALLS * sizeof *tw_remembered);
  struct tw_remembered *call = &tw_remembered[tw_remembered_count++ % TW_REMEMBERED_CALLS];
  *call = (struct tw_remembered){key, context->neighbour_count, context->sharer_count, {0}};
  memcpy(call->neighbours, context->neighbours, context->sharer_count * sizeof *call->neighbours);
}

/* `size_count` is the number of parameters. */
TW_FUNCTION void tw_find_windows(tw_context *context, const tw_window *windows, int count, int size_count)
{
  const int has_resident_arrays = context->homes[0].kind != 0;
  if (has_resident_arrays)
    tw_recall_neighbours(context, windows, count, size_count);
  else
    tw_find_neighbours(context, windows, count);
  tw_widen_homes(context, windows, count);
}
