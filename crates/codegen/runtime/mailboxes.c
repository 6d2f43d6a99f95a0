/* Each Send copies one element into the message to its peer, which leaves when it is full. The first Receive from a
 * peer waits for that peer's message, and each copies one element out of it. */
#include "mailboxes.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  tw_message message;
  char *buffer;
  tw_pending pending;
} tw_buffered_message;

struct tw_mailbox {
  const tw_context *context;
  tw_buffered_message in, out;
};

TW_FUNCTION tw_buffered_message tw_prepare_message(const tw_context *context, const tw_exchange *exchange, int sender,
                                                   int receiver)
{
  const tw_message message = tw_list_message(context, exchange, NULL, sender, receiver);
  return (tw_buffered_message){.message = message, .buffer = tw_memory(message.bytes)};
}

/* Returns a mailbox for each rank, and starts all receives. */
TW_FUNCTION tw_mailbox *tw_open_mailboxes(const tw_context *context, const tw_exchange *exchange)
{
  tw_mailbox *mailboxes = tw_checked(calloc(context->ranks, sizeof *mailboxes));
  for (int peer = 0; peer < context->ranks; peer++) {
    if (peer == context->rank)
      continue;
    mailboxes[peer].context = context;
    mailboxes[peer].in = tw_prepare_message(context, exchange, peer, context->rank);
    mailboxes[peer].out = tw_prepare_message(context, exchange, context->rank, peer);
    tw_buffered_message *in = &mailboxes[peer].in;
    tw_start_transfer(context, TW_RECEIVING, in->buffer, in->message.bytes, peer, TW_VALUE_TAG, &in->pending);
  }
  return mailboxes;
}

/* For bsearch: 0 if the element lies in the run. */
TW_FUNCTION int tw_compare_to_run(const void *left, const void *right)
{
  const tw_run *element = left, *run = right;
  if (element->array == run->array && run->start <= element->start && element->start < run->start + run->length)
    return 0;
  return tw_compare_runs(element, run);
}

/* The element's place in the message, or null if it does not travel to or from this peer. */
TW_FUNCTION char *tw_find_in_message(const tw_buffered_message *buffered, int array, const long *subscripts)
{
  const tw_message *message = &buffered->message;
  if (!message->count)
    return NULL;
  const tw_array *whole = &message->arrays[array];
  const tw_run element = {.array = array, .start = tw_element_number(whole, subscripts)};
  const tw_run *run = bsearch(&element, message->runs, message->count, sizeof *run, tw_compare_to_run);
  return run ? buffered->buffer + run->offset + (element.start - run->start) * whole->bytes : NULL;
}

TW_FUNCTION void tw_send(tw_mailbox *mailboxes, long peer, int array, const long *subscripts)
{
  const tw_context *context = mailboxes[peer].context;
  tw_buffered_message *out = &mailboxes[peer].out;
  char *place = tw_find_in_message(out, array, subscripts);
  if (!place)
    return;
  memcpy(place, tw_address(&context->arrays[array], subscripts), context->arrays[array].bytes);
  out->message.elements--;
  if (out->message.elements == 0)
    tw_start_transfer(context, TW_SENDING, out->buffer, out->message.bytes, peer, TW_VALUE_TAG, &out->pending);
}

TW_FUNCTION void tw_receive(tw_mailbox *mailboxes, long peer, int array, const long *subscripts)
{
  const tw_context *context = mailboxes[peer].context;
  tw_buffered_message *in = &mailboxes[peer].in;
  const char *place = tw_find_in_message(in, array, subscripts);
  if (!place)
    return;
  tw_wait(&in->pending);
  memcpy(tw_address(&context->arrays[array], subscripts), place, context->arrays[array].bytes);
}

TW_FUNCTION void tw_finish_message(tw_buffered_message *buffered)
{
  tw_wait(&buffered->pending);
  free(buffered->message.runs);
  free(buffered->buffer);
}

TW_FUNCTION void tw_close_mailboxes(const tw_context *context, tw_mailbox *mailboxes)
{
  for (int peer = 0; peer < context->ranks; peer++) {
    tw_finish_message(&mailboxes[peer].in);
    tw_finish_message(&mailboxes[peer].out);
  }
  free(mailboxes);
}
