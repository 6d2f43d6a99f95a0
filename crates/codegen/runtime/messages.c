/* Sender and receiver list the same values and sort them the same way, so a message needs no header. */
#include "messages.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>

TW_FUNCTION long tw_number(const tw_array *array, const long *subscripts)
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
TW_FUNCTION void tw_add(tw_message *message, int array, const long *first, long last)
{
  const tw_array *whole = &message->arrays[array];
  const long length = whole->rank ? last - first[whole->rank - 1] + 1 : 1;
  if (length <= 0)
    return;
  if (message->count == message->capacity) {
    message->capacity = 2 * message->capacity + 16;
    message->runs = tw_checked(realloc(message->runs, message->capacity * sizeof *message->runs));
  }
  message->runs[message->count++] = (tw_run){array, tw_number(whole, first), length, 0};
}

TW_FUNCTION int tw_compare_runs(const void *left, const void *right)
{
  const tw_run *a = left, *b = right;
  return a->array != b->array ? a->array - b->array : (a->start > b->start) - (a->start < b->start);
}

/* The values that go from one rank to another, in order and each once. */
TW_FUNCTION tw_message tw_compose(const tw_team *team, const tw_exchange *exchange, const long *when, int from, int to)
{
  tw_message message = {.arrays = team->arrays};
  tw_range sender[TW_MOST_DIMENSIONS], receiver[TW_MOST_DIMENSIONS];
  for (const tw_channel *it = exchange->channels; it < exchange->channels + exchange->count; it++)
    for (long one = 0; tw_block(&team->templates[it->from], from, 0, one, sender); one++)
      for (long other = 0; tw_block(&team->templates[it->to], to, 0, other, receiver); other++)
        it->list(team->size, when, sender, receiver, &message);
  if (!message.count)
    return message;
  qsort(message.runs, message.count, sizeof *message.runs, tw_compare_runs);
  tw_run *last = message.runs;
  for (const tw_run *run = last + 1; run < message.runs + message.count; run++) {
    const long end = last->start + last->length;
    const int continues = run->start == end && end % tw_row_length(&team->arrays[run->array]);
    if (run->array == last->array && (run->start < end || continues))
      last->length = tw_max(end, run->start + run->length) - last->start;
    else
      *++last = *run;
  }
  message.count = last - message.runs + 1;
  for (tw_run *run = message.runs; run <= last; run++) {
    run->offset = message.bytes;
    message.elements += run->length;
    message.bytes += run->length * team->arrays[run->array].bytes;
  }
  return message;
}

TW_FUNCTION char *tw_run_address(const tw_team *team, const tw_run *run)
{
  const tw_array *array = &team->arrays[run->array];
  long subscripts[TW_MOST_DIMENSIONS], rest = run->start;
  for (int d = array->rank - 1; d >= 0; rest /= tw_length(array->used[d--]))
    subscripts[d] = array->used[d].first + rest % tw_length(array->used[d]);
  return tw_locate(team, run->array, subscripts);
}

/* Copies the message's elements to its buffer or back, and frees its list. */
TW_FUNCTION void tw_pack(const tw_team *team, tw_message message, char *buffer, int unpacking)
{
  for (const tw_run *run = message.runs; run < message.runs + message.count; run++) {
    const long bytes = team->arrays[run->array].bytes, step = tw_step(&team->arrays[run->array]);
    if (unpacking)
      tw_copy(tw_run_address(team, run), step, buffer + run->offset, bytes, run->length, bytes);
    else
      tw_copy(buffer + run->offset, bytes, tw_run_address(team, run), step, run->length, bytes);
  }
  free(message.runs);
}

/* Sends what an execution of a phase wrote to all who read it. */
TW_FUNCTION void tw_push(tw_team *team, const tw_exchange *exchange, const long *when)
{
  for (int peer = 0; peer < team->ranks; peer++) {
    const tw_message message = peer == team->rank ? (tw_message){0} : tw_compose(team, exchange, when, team->rank, peer);
    if (!message.count)
      continue;
    char *buffer = tw_buffer(message.bytes);
    tw_pack(team, message, buffer, 0);
    tw_send_away(team, buffer, message.bytes, peer, TW_PUSH_TAG);
  }
}

/* A message that is expected. It is unpacked when its first reader is about to run. */
typedef struct tw_arrival {
  tw_message message;
  char *buffer;
  tw_pending pending;
  const void *phase; /* in which it is not read before the leading loops reach `due` */
  long due[TW_MOST_DIMENSIONS];
  struct tw_arrival *next;
} tw_arrival;

TW_FUNCTION tw_arrival *tw_expect(tw_team *team, const tw_exchange *exchange, const long *when, int peer)
{
  const tw_message message = tw_compose(team, exchange, when, peer, team->rank);
  if (!message.count)
    return NULL;
  tw_arrival *arrival = tw_memory(sizeof *arrival);
  *arrival = (tw_arrival){.message = message, .buffer = tw_buffer(message.bytes), .next = team->post->arrivals};
  tw_post_bytes(team, arrival->buffer, message.bytes, peer, TW_PUSH_TAG, 0, &arrival->pending);
  return team->post->arrivals = arrival;
}

/* Unpacks all arrivals but those that this execution of a phase can do without. */
TW_FUNCTION void tw_settle(tw_team *team, const void *phase, const long *when, int depth)
{
  for (tw_arrival **link = &team->post->arrivals, *arrival; (arrival = *link);) {
    int d = 0;
    while (arrival->phase == phase && d < depth && when[d] == arrival->due[d])
      d++;
    if (arrival->phase == phase && d < depth && when[d] < arrival->due[d]) {
      link = &arrival->next;
      continue;
    }
    tw_wait(&arrival->pending);
    tw_pack(team, arrival->message, arrival->buffer, 1);
    *link = arrival->next;
    tw_free_buffer(arrival->buffer);
    free(arrival);
  }
}

/* The addresses and lengths of a message's bytes. MPI moves them without a copy of ours. */
typedef struct {
  MPI_Aint *starts;
  int *lengths;
  int count, capacity;
} tw_pieces;

TW_FUNCTION void tw_add_piece(tw_pieces *pieces, char *start, int length)
{
  MPI_Aint address;
  TW_MPI(MPI_Get_address(start, &address));
  const int last = pieces->count - 1;
  if (pieces->count && pieces->starts[last] + pieces->lengths[last] == address) {
    pieces->lengths[last] += length;
    return;
  }
  if (pieces->count == pieces->capacity) {
    pieces->capacity = 2 * pieces->capacity + 16;
    pieces->starts = tw_checked(realloc(pieces->starts, pieces->capacity * sizeof *pieces->starts));
    pieces->lengths = tw_checked(realloc(pieces->lengths, pieces->capacity * sizeof *pieces->lengths));
  }
  pieces->starts[pieces->count] = address;
  pieces->lengths[pieces->count++] = length;
}

TW_FUNCTION void tw_post_pieces(const tw_team *team, tw_pieces *pieces, int peer, int sending, tw_pending *pending)
{
  MPI_Datatype type;
  TW_MPI(MPI_Type_create_hindexed(pieces->count, pieces->lengths, pieces->starts, MPI_BYTE, &type));
  TW_MPI(MPI_Type_commit(&type));
  if (sending)
    TW_MPI(TW_SEND(MPI_BOTTOM, 1, type, peer, TW_PUSH_TAG, team->post->all, tw_new_request(pending)));
  else
    TW_MPI(MPI_Irecv(MPI_BOTTOM, 1, type, peer, TW_PUSH_TAG, team->post->all, tw_new_request(pending)));
  TW_MPI(MPI_Type_free(&type));
  long bytes = 0;
  while (pieces->count)
    bytes += pieces->lengths[--pieces->count];
  tw_count_sent(bytes, sending);
}

/* Starts to send or receive the message straight from or into the arrays, and frees its list. */
TW_FUNCTION void tw_post_in_place(const tw_team *team, tw_message message, int peer, int sending, tw_pending *pending)
{
  tw_pieces pieces = {0};
  long room = TILEWRIGHT_MESSAGE_LIMIT;
  for (const tw_run *run = message.runs; run < message.runs + message.count; run++) {
    const long bytes = team->arrays[run->array].bytes, step = tw_step(&team->arrays[run->array]);
    char *start = tw_run_address(team, run);
    for (long done = 0, length; done < run->length; done += length) {
      length = step == bytes ? tw_max(1, tw_min(run->length - done, room / bytes)) : 1;
      tw_add_piece(&pieces, start + done * step, length * bytes);
      if ((room -= length * bytes) <= 0) {
        tw_post_pieces(team, &pieces, peer, sending, pending);
        room = TILEWRIGHT_MESSAGE_LIMIT;
      }
    }
  }
  if (pieces.count)
    tw_post_pieces(team, &pieces, peer, sending, pending);
  free(pieces.starts);
  free(pieces.lengths);
  free(message.runs);
}

/* An exchange before or after all phases. It posts every receive and send before it waits for any.
 * The ranks before `first_receiver` have the values already. */
TW_FUNCTION void tw_exchange_now(tw_team *team, const tw_exchange *exchange, int first_receiver)
{
  tw_pending pending = {0};
  tw_switch_to(TW_PACK);
  tw_settle(team, NULL, NULL, 0);
  for (int peer = 0; peer < team->ranks; peer++) {
    if (peer != team->rank && team->rank >= first_receiver)
      tw_post_in_place(team, tw_compose(team, exchange, NULL, peer, team->rank), peer, 0, &pending);
    if (peer != team->rank && peer >= first_receiver)
      tw_post_in_place(team, tw_compose(team, exchange, NULL, team->rank, peer), peer, 1, &pending);
  }
  tw_wait(&pending);
}
