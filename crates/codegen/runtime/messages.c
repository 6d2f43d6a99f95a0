/* Blocks, messages and exchanges. Sender and receiver list the same values and sort them the same
 * way, so a message needs no header. */
#include "messages.h"
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

/* One for all translated files of a program. */
__attribute__((weak)) struct tilewright_job {
  long bytes_sent, messages_sent;
  int finished;
} tilewright_job;

TW_FUNCTION void *tw_checked(void *memory)
{
  if (!memory) {
    fprintf(stderr, "tilewright: a rank ran out of memory\n");
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
  }
  return memory;
}

TW_FUNCTION int tw_rank(void)
{
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

TW_FUNCTION int tw_ranks(void)
{
  int ranks;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  return ranks;
}

/* All ranks call it. Writes the traffic to the file that TILEWRIGHT_TRAFFIC names, if any. */
TW_FUNCTION void tw_finish(void)
{
  long own[] = {tilewright_job.bytes_sent, tilewright_job.messages_sent}, all[2];
  MPI_Reduce(own, all, 2, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
  const char *path = getenv("TILEWRIGHT_TRAFFIC");
  FILE *file = path && tw_rank() == 0 ? fopen(path, "w") : NULL;
  if (file) {
    fprintf(file, "{\"bytes\": %ld, \"messages\": %ld}\n", all[0], all[1]);
    fclose(file);
  }
  tilewright_job.finished = 1;
  MPI_Finalize();
}

TW_FUNCTION void tw_need_ranks(long ranks)
{
  if (ranks == tw_ranks())
    return;
  if (tw_rank() == 0)
    fprintf(stderr, "tilewright: this program was compiled for %ld ranks and started on %d\n", ranks, tw_ranks());
  tw_finish();
  exit(1);
}

/* Deals the prime factors of the ranks, largest first, to the shortest axis. Longest axis first. */
TW_FUNCTION void tw_choose_shape(long *shape, int axes, long ranks)
{
  long factors[64];
  int count = 0;
  for (long factor = 2; ranks > 1; factor++)
    for (; ranks % factor == 0; ranks /= factor)
      factors[count++] = factor;
  for (int axis = 0; axis < axes; axis++)
    shape[axis] = 1;
  while (count--) {
    long grown = shape[axes - 1] * factors[count];
    int axis = axes - 1;
    for (; axis > 0 && shape[axis - 1] < grown; axis--)
      shape[axis] = shape[axis - 1];
    shape[axis] = grown;
  }
}

/* Blocks have ceil(N / P) cells. The outermost ones also take all cells beyond the span. */
TW_FUNCTION tw_range tw_block(tw_range span, tw_range reach, long position, long blocks)
{
  const long start = tw_length(span) ? span.first : 0, size = tw_max(1, (tw_length(span) + blocks - 1) / blocks);
  tw_range block = {start + position * size, start + (position + 1) * size - 1};
  if (position == 0)
    block.first = tw_min(block.first, reach.first);
  if (position == blocks - 1)
    block.last = tw_max(block.last, reach.last);
  return block;
}

TW_FUNCTION tw_team tw_form_team(const long *size, tw_array *arrays, tw_template *templates, int count)
{
  tw_team team = {.size = size, .arrays = arrays, .rank = tw_rank(), .ranks = tw_ranks()};
  for (tw_template *it = templates; it < templates + count; it++) {
    if (!it->shape[0])
      tw_choose_shape(it->shape, it->axes, team.ranks);
    team.axes += it->axes;
  }
  tw_range *next = team.blocks = tw_checked(malloc(sizeof *next * team.ranks * team.axes));
  for (int rank = 0; rank < team.ranks; rank++)
    for (tw_template *it = templates; it < templates + count; next += it->axes, it++)
      for (long step = 0, rest = rank; step < it->axes; step++) {
        const long axis = it->column_major ? step : it->axes - 1 - step;
        next[axis] = tw_block(it->span[axis], it->reach[axis], rest % it->shape[axis], it->shape[axis]);
        rest /= it->shape[axis];
      }
  team.mine = team.blocks + team.rank * team.axes;
  return team;
}

TW_FUNCTION void tw_dissolve(tw_team *team)
{
  free(team->blocks);
}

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
TW_FUNCTION tw_message tw_compose(const tw_team *team, tw_lister *list, const long *when, int from, int to)
{
  tw_message message = {.arrays = team->arrays};
  list(team->size, when, team->blocks + from * team->axes, team->blocks + to * team->axes, &message);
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

/* The addresses and lengths of a message's bytes. MPI moves them without a copy of ours. */
typedef struct {
  MPI_Aint *starts;
  int *lengths;
  int count, capacity;
} tw_pieces;

TW_FUNCTION void tw_add_piece(tw_pieces *pieces, char *start, int length)
{
  MPI_Aint address;
  MPI_Get_address(start, &address);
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

/* The requests of one exchange. */
typedef struct {
  MPI_Request *requests;
  int count;
} tw_pending;

TW_FUNCTION void tw_post_pieces(tw_pieces *pieces, int peer, int sending, tw_pending *pending)
{
  MPI_Datatype type;
  MPI_Type_create_hindexed(pieces->count, pieces->lengths, pieces->starts, MPI_BYTE, &type);
  MPI_Type_commit(&type);
  pending->requests = tw_checked(realloc(pending->requests, (pending->count + 1) * sizeof *pending->requests));
  if (sending)
    MPI_Isend(MPI_BOTTOM, 1, type, peer, 0, MPI_COMM_WORLD, &pending->requests[pending->count++]);
  else
    MPI_Irecv(MPI_BOTTOM, 1, type, peer, 0, MPI_COMM_WORLD, &pending->requests[pending->count++]);
  MPI_Type_free(&type);
  tilewright_job.messages_sent += sending;
  pieces->count = 0;
}

/* MPI counts in ints, so a longer message travels in parts of this many bytes. */
#ifndef TILEWRIGHT_MESSAGE_LIMIT
#define TILEWRIGHT_MESSAGE_LIMIT (1L << 30)
#endif

/* Starts to send or receive the message straight from or into the arrays, and frees it. */
TW_FUNCTION void tw_post(tw_message message, int peer, int sending, tw_pending *pending)
{
  tw_pieces pieces = {0};
  long room = TILEWRIGHT_MESSAGE_LIMIT;
  for (const tw_run *run = message.runs; run < message.runs + message.count; run++) {
    const tw_array *array = &message.arrays[run->array];
    long subscripts[TW_MOST_DIMENSIONS], rest = run->start;
    for (int d = array->rank - 1; d >= 0; rest /= tw_length(array->used[d--]))
      subscripts[d] = array->used[d].first + rest % tw_length(array->used[d]);
    const long stride = array->rank ? array->stride[array->rank - 1] : 1;
    for (long done = 0, step; done < run->length; done += step) {
      step = stride == 1 ? tw_max(1, tw_min(run->length - done, room / array->bytes)) : 1;
      tw_add_piece(&pieces, tw_address(array, subscripts) + done * stride * array->bytes, step * array->bytes);
      if ((room -= step * array->bytes) <= 0) {
        tw_post_pieces(&pieces, peer, sending, pending);
        room = TILEWRIGHT_MESSAGE_LIMIT;
      }
    }
  }
  if (pieces.count)
    tw_post_pieces(&pieces, peer, sending, pending);
  tilewright_job.bytes_sent += sending * message.bytes;
  free(pieces.starts);
  free(pieces.lengths);
  free(message.runs);
}

TW_FUNCTION void tw_wait(tw_pending *pending)
{
  for (int next = 0; next < pending->count; next++)
    MPI_Wait(&pending->requests[next], MPI_STATUS_IGNORE);
  free(pending->requests);
  *pending = (tw_pending){0};
}

/* Posts every receive and send before it waits for any, so that it cannot deadlock.
 * The ranks before `first_receiver` have the values already. */
TW_FUNCTION void tw_exchange(const tw_team *team, tw_lister *list, const long *when, int first_receiver)
{
  tw_pending pending = {0};
  for (int peer = 0; peer < team->ranks; peer++) {
    if (peer != team->rank && team->rank >= first_receiver)
      tw_post(tw_compose(team, list, when, peer, team->rank), peer, 0, &pending);
    if (peer != team->rank && peer >= first_receiver)
      tw_post(tw_compose(team, list, when, team->rank, peer), peer, 1, &pending);
  }
  tw_wait(&pending);
}
