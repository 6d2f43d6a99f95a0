/* Sender and receiver list the same values and sort them the same way, so a message needs no header. */
#include "messages.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

TW_FUNCTION long tw_element_number(const tw_array *array, const long *subscripts)
{
  long number = 0;
  for (int d = 0; d < array->rank; d++)
    number = number * tw_length(array->used[d]) + subscripts[d] - array->used[d].first;
  return number;
}

TW_FUNCTION long tw_row_length(const tw_array *array)
{
  return array->rank ? tw_length(array->used[array->rank - 1]) : 1;
}

/* Adds the elements from `first` to where the last subscript is `last`. */
TW_FUNCTION void tw_add_run(tw_message *message, int array, const long *first, long last)
{
  const tw_array *whole = &message->arrays[array];
  const long length = whole->rank ? last - first[whole->rank - 1] + 1 : 1;
  if (length <= 0)
    return;
  if (message->count == message->capacity) {
    message->capacity = 2 * message->capacity + 16;
    message->runs = (tw_run *)tw_checked(realloc(message->runs, message->capacity * sizeof *message->runs));
  }
  message->runs[message->count++] = (tw_run){array, tw_element_number(whole, first), length, 0};
}

TW_FUNCTION int tw_compare_runs(const void *left, const void *right)
{
  const tw_run *one = (const tw_run *)left, *other = (const tw_run *)right;
  if (one->array != other->array)
    return one->array - other->array;
  return (one->start > other->start) - (one->start < other->start);
}

/* Sorts the runs, and joins those that overlap or that continue each other within a row. There must be one. */
TW_FUNCTION void tw_merge_runs(tw_message *message)
{
  int is_sorted = 1;
  for (long next = 1; next < message->count && is_sorted; next++)
    is_sorted = tw_compare_runs(&message->runs[next - 1], &message->runs[next]) <= 0;
  if (!is_sorted)
    qsort(message->runs, message->count, sizeof *message->runs, tw_compare_runs);
  tw_run *last = message->runs;
  for (const tw_run *run = last + 1; run < message->runs + message->count; run++) {
    const long end = last->start + last->length;
    const int continues = run->start == end && end % tw_row_length(&message->arrays[run->array]);
    if (run->array == last->array && (run->start < end || continues))
      last->length = tw_max(end, run->start + run->length) - last->start;
    else
      *++last = *run;
  }
  message->count = last - message->runs + 1;
}

/* The values that go from one rank to another, in order and each once. */
TW_FUNCTION tw_message tw_list_message(const tw_context *context, const tw_exchange *exchange, const long *iteration,
                                       int sender, int receiver)
{
  tw_message message = {.arrays = context->arrays};
  tw_range from[TW_MOST_DIMENSIONS], to[TW_MOST_DIMENSIONS];
  for (const tw_channel *channel = exchange->channels; channel < exchange->channels + exchange->count; channel++)
    for (long one = 0; tw_block(&context->templates[channel->from], sender, 0, one, from); one++)
      for (long other = 0; tw_block(&context->templates[channel->to], receiver, 0, other, to); other++)
        channel->list(context->size, iteration, from, to, &message);
  if (!message.count)
    return message;
  tw_merge_runs(&message);
  for (tw_run *run = message.runs; run < message.runs + message.count; run++) {
    run->offset = message.bytes;
    message.elements += run->length;
    message.bytes += run->length * context->arrays[run->array].bytes;
  }
  return message;
}

TW_FUNCTION char *tw_run_address(const tw_context *context, const tw_run *run)
{
  const tw_array *array = &context->arrays[run->array];
  long subscripts[TW_MOST_DIMENSIONS];
  long rest = run->start;
  for (int d = array->rank - 1; d >= 0; d--) {
    subscripts[d] = array->used[d].first + rest % tw_length(array->used[d]);
    rest /= tw_length(array->used[d]);
  }
  return tw_locate(context, run->array, subscripts);
}

/* Packs the message's elements into its buffer or unpacks them, and frees its list. */
TW_FUNCTION void tw_copy_message(const tw_context *context, tw_message message, char *buffer,
                                 tw_copy_direction direction)
{
  for (const tw_run *run = message.runs; run < message.runs + message.count; run++) {
    const long bytes = context->arrays[run->array].bytes;
    const long step = tw_step(&context->arrays[run->array]);
    if (direction == TW_FROM_BUFFER)
      tw_copy(tw_run_address(context, run), step, buffer + run->offset, bytes, run->length, bytes);
    else
      tw_copy(buffer + run->offset, bytes, tw_run_address(context, run), step, run->length, bytes);
  }
  free(message.runs);
}

/* Packs what the peer reads, if anything, and starts to send it. */
TW_FUNCTION void tw_start_send(tw_context *context, const tw_exchange *exchange, const long *iteration, int peer)
{
  const tw_message message = tw_list_message(context, exchange, iteration, context->rank, peer);
  if (!message.count)
    return;
  char *buffer = tw_buffer(message.bytes);
  tw_copy_message(context, message, buffer, TW_TO_BUFFER);
  tw_send_buffer(context, buffer, message.bytes, peer, TW_VALUE_TAG);
}

/* A receive that has been started. It is unpacked when its first reader is about to run. */
typedef struct tw_incoming {
  tw_message message;
  char *buffer;
  tw_pending pending;
  /* If set, this phase does not read it before the leading loops around the phase reach the iteration `due`. */
  const void *phase;
  long due[TW_MOST_DIMENSIONS];
  struct tw_incoming *next;
} tw_incoming;

/* Starts to receive what the peer writes for this rank. Returns null if that is nothing. */
TW_FUNCTION tw_incoming *tw_start_receive(tw_context *context, const tw_exchange *exchange, const long *iteration,
                                          int peer)
{
  const tw_message message = tw_list_message(context, exchange, iteration, peer, context->rank);
  if (!message.count)
    return NULL;
  tw_incoming *incoming = (tw_incoming *)tw_memory(sizeof *incoming);
  *incoming = (tw_incoming){.message = message, .buffer = tw_buffer(message.bytes)};
  tw_start_transfer(context, TW_RECEIVING, incoming->buffer, message.bytes, peer, TW_VALUE_TAG, &incoming->pending);
  incoming->next = context->transport->receives;
  context->transport->receives = incoming;
  return incoming;
}

/* Waits for the receive that `link` points to, unpacks it, and takes it off the list. */
TW_FUNCTION void tw_finish_receive(tw_context *context, tw_incoming **link)
{
  tw_incoming *incoming = *link;
  tw_wait(&incoming->pending);
  tw_copy_message(context, incoming->message, incoming->buffer, TW_FROM_BUFFER);
  *link = incoming->next;
  tw_free_buffer(incoming->buffer);
  free(incoming);
}

TW_FUNCTION void tw_wait_for_receives(tw_context *context)
{
  while (context->transport->receives)
    tw_finish_receive(context, &context->transport->receives);
}

TW_FUNCTION void tw_wait_for_sends(tw_context *context) { tw_shorten_send_queue(context->transport, 0); }

/* Adds the parcels that take the message straight from or into the arrays, and frees its list. */
TW_FUNCTION void tw_add_message(const tw_context *context, tw_side side, tw_message message, int peer, tw_parcels *parcels)
{
  tw_pieces pieces = {0};
  long room = TILEWRIGHT_MESSAGE_LIMIT;
  for (const tw_run *run = message.runs; run < message.runs + message.count; run++) {
    const long bytes = context->arrays[run->array].bytes;
    const long step = tw_step(&context->arrays[run->array]);
    char *start = tw_run_address(context, run);
    TW_USE_ON_HOST(tw_bytes_of_run(start, step, run->length, bytes), side == TW_RECEIVING);
    for (long done = 0; done < run->length;) {
      const long length = step == bytes ? tw_max(1, tw_min(run->length - done, room / bytes)) : 1;
      tw_add_piece(&pieces, start + done * step, length * bytes);
      done += length;
      room -= length * bytes;
      if (room <= 0) {
        tw_add_parcel(parcels, side, peer, &pieces);
        room = TILEWRIGHT_MESSAGE_LIMIT;
      }
    }
  }
  if (pieces.count)
    tw_add_parcel(parcels, side, peer, &pieces);
  free(pieces.starts);
  free(pieces.lengths);
  free(message.runs);
}

/* The message without the arrays that its receiver has in the user's own memory, if `root_has_inputs` says so. */
TW_FUNCTION tw_message tw_list_missing(const tw_context *context, const tw_exchange *exchange, int root_has_inputs,
                                       int sender, int receiver)
{
  tw_message message = tw_list_message(context, exchange, NULL, sender, receiver);
  long kept = 0;
  for (long run = 0; run < message.count; run++)
    if (receiver != 0 || !root_has_inputs || context->homes[message.runs[run].array].is_stale_on_root)
      message.runs[kept++] = message.runs[run];
  message.count = kept;
  return message;
}

TW_FUNCTION void tw_add_both_ways(const tw_context *context, const tw_exchange *exchange, int root_has_inputs, int peer,
                                  tw_parcels *parcels)
{
  const int me = context->rank;
  tw_add_message(context, TW_RECEIVING, tw_list_missing(context, exchange, root_has_inputs, peer, me), peer, parcels);
  tw_add_message(context, TW_SENDING, tw_list_missing(context, exchange, root_has_inputs, me, peer), peer, parcels);
}

/* This rank's part in an exchange before or after all phases. Values go only from or to rank 0, or between ranks that
 * both store them. */
TW_FUNCTION tw_parcels tw_list_parcels(const tw_context *context, const tw_exchange *exchange, int root_has_inputs)
{
  tw_parcels parcels = {0};
  if (context->rank == 0) {
    for (int peer = 1; peer < context->ranks; peer++)
      tw_add_both_ways(context, exchange, root_has_inputs, peer, &parcels);
  } else {
    tw_add_both_ways(context, exchange, root_has_inputs, 0, &parcels);
    for (int next = 0; next < context->sharer_count; next++)
      if (context->neighbours[next] != 0)
        tw_add_both_ways(context, exchange, root_has_inputs, context->neighbours[next], &parcels);
  }
  return parcels;
}

/* All ranks call it. Each waits for its own peers alone. */
TW_FUNCTION void tw_all_to_all(tw_context *context, const tw_exchange *exchange, int root_has_inputs)
{
  tw_switch_to(TW_PACK);
  tw_wait_for_receives(context);
  tw_deliver_to_peers(context->transport->communicator, tw_list_parcels(context, exchange, root_has_inputs));
}

/* All ranks call it, to take the arrays from rank 0's program or to return them. */
TW_FUNCTION void tw_scatter_or_gather(tw_context *context, const tw_exchange *exchange)
{
  tw_switch_to(TW_PACK);
  tw_wait_for_receives(context);
  tw_deliver_collectively(context->transport->communicator, tw_list_parcels(context, exchange, 0));
}
