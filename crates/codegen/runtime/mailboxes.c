/* A message leaves when its last element has been sent, and the first Receive from a peer waits. */
#include "mailboxes.h"
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

/* One message, in one direction. Rank p has the incoming one at 2p and the outgoing one at 2p + 1. */
struct tw_mailbox {
  const tw_team *team;
  tw_message message;
  char *buffer;
  tw_pending pending;
};

TW_FUNCTION void tw_post_buffer(tw_mailbox *box, int peer, int sending)
{
  tw_post_bytes(box->team, box->buffer, box->message.bytes, peer, TW_PUSH_TAG, sending, &box->pending);
}

TW_FUNCTION tw_mailbox *tw_open_mailboxes(const tw_team *team, const tw_exchange *exchange)
{
  tw_mailbox *boxes = tw_checked(calloc(2 * team->ranks, sizeof *boxes));
  for (int peer = 0; peer < team->ranks; peer++) {
    if (peer == team->rank)
      continue;
    tw_mailbox *in = &boxes[2 * peer], *out = in + 1;
    in->team = out->team = team;
    in->message = tw_compose(team, exchange, NULL, peer, team->rank);
    out->message = tw_compose(team, exchange, NULL, team->rank, peer);
    in->buffer = tw_memory(in->message.bytes);
    out->buffer = tw_memory(out->message.bytes);
    tw_post_buffer(in, peer, 0);
  }
  return boxes;
}

TW_FUNCTION int tw_compare_to_run(const void *left, const void *right)
{
  const tw_run *element = left, *run = right;
  const int order = tw_compare_runs(element, run);
  return order > 0 && element->array == run->array && element->start < run->start + run->length ? 0 : order;
}

/* The element's place in the message, or null if this peer has no use for it. */
TW_FUNCTION char *tw_slot(const tw_mailbox *box, int array, const long *subscripts)
{
  if (!box->message.count)
    return NULL;
  const tw_array *whole = &box->message.arrays[array];
  const tw_run element = {.array = array, .start = tw_number(whole, subscripts)};
  const tw_run *run = bsearch(&element, box->message.runs, box->message.count, sizeof *run, tw_compare_to_run);
  return run ? box->buffer + run->offset + (element.start - run->start) * whole->bytes : NULL;
}

TW_FUNCTION void tw_send(tw_mailbox *mailboxes, long peer, int array, const long *subscripts)
{
  tw_mailbox *box = &mailboxes[2 * peer + 1];
  char *slot = tw_slot(box, array, subscripts);
  if (!slot)
    return;
  memcpy(slot, tw_address(&box->message.arrays[array], subscripts), box->message.arrays[array].bytes);
  if (--box->message.elements == 0)
    tw_post_buffer(box, peer, 1);
}

TW_FUNCTION void tw_receive(tw_mailbox *mailboxes, long peer, int array, const long *subscripts)
{
  tw_mailbox *box = &mailboxes[2 * peer];
  const char *slot = tw_slot(box, array, subscripts);
  if (!slot)
    return;
  tw_wait(&box->pending);
  memcpy(tw_address(&box->message.arrays[array], subscripts), slot, box->message.arrays[array].bytes);
}

TW_FUNCTION void tw_close_mailboxes(const tw_team *team, tw_mailbox *mailboxes)
{
  for (tw_mailbox *box = mailboxes; box < mailboxes + 2 * team->ranks; box++) {
    tw_wait(&box->pending);
    free(box->message.runs);
    free(box->buffer);
  }
  free(mailboxes);
}
