/* Bytes on their way between ranks. A send returns at once: its buffer joins a queue, and is freed when it has left. */
#include "context.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* MPI counts in ints, so a longer message travels in parts of this many bytes. */
#ifndef TILEWRIGHT_MESSAGE_LIMIT
#define TILEWRIGHT_MESSAGE_LIMIT (1L << 30)
#endif

#ifdef TILEWRIGHT_SYNCHRONOUS
#define TW_SEND MPI_Issend
#else
#define TW_SEND MPI_Isend
#endif

/* How far a rank may run ahead of those that it sends to. */
enum { TW_MOST_QUEUED_SENDS = 256, TW_MOST_QUEUED_BYTES = 16 << 20 };

typedef enum { TW_RECEIVING, TW_SENDING } tw_side;

/* Requests that have been started and not waited for. */
typedef struct {
  MPI_Request *requests;
  int count;
} tw_pending;

/* A buffer that must live until the sends from it are complete. */
typedef struct {
  tw_pending pending;
  char *buffer;
  long bytes;
} tw_outgoing;

/* The communicator of the ranks that differ only along some axes of a template, such as a row of the grid. */
typedef struct tw_group {
  int template_id;
  int axes; /* a mask */
  MPI_Comm communicator;
  struct tw_group *next;
} tw_group;

struct tw_transport {
  MPI_Comm communicator;
  /* The queue of sends is a ring. Those from `oldest` to before `next` lie at their number modulo `capacity`. */
  tw_outgoing *sends;
  long capacity, oldest, next;
  long queued_bytes;
  struct tw_incoming *receives; /* a list of those that are not unpacked yet */
  tw_group *groups;
};

TW_FUNCTION void *tw_checked(void *memory)
{
  if (!memory) {
    fprintf(stderr, "tilewright: a rank has no memory for its messages\n");
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
  }
  return memory;
}

TW_FUNCTION void *tw_memory(long bytes) { return tw_checked(malloc(tw_max(1, bytes))); }

/* Fresh pages cost more than filling them, so a few large buffers are kept for the next message. A buffer's size is
 * stored in front of it. */
enum { TW_SPARES = 8, TW_SMALLEST_SPARE = 1 << 16, TW_BUFFER_HEAD = 64 };

static __thread struct tw_spare {
  char *memory;
  long bytes;
} tw_spares[TW_SPARES];

/* Takes the smallest spare that is large enough. If there is none, the largest one is freed, so that the spares of
 * growing messages do not pile up. */
TW_FUNCTION char *tw_take_spare(long bytes)
{
  struct tw_spare *fitting = NULL, *largest = NULL;
  for (struct tw_spare *spare = tw_spares; spare < tw_spares + TW_SPARES; spare++) {
    if (spare->memory && bytes <= spare->bytes && (!fitting || spare->bytes < fitting->bytes))
      fitting = spare;
    if (spare->memory && (!largest || spare->bytes > largest->bytes))
      largest = spare;
  }
  char *memory = NULL;
  if (fitting) {
    memory = fitting->memory;
    fitting->memory = NULL;
  } else if (largest) {
    free(largest->memory);
    largest->memory = NULL;
  }
  return memory;
}

TW_FUNCTION char *tw_buffer(long bytes)
{
  char *memory = bytes >= TW_SMALLEST_SPARE ? tw_take_spare(bytes) : NULL;
  if (!memory) {
    memory = (char *)tw_memory(bytes + TW_BUFFER_HEAD);
    *(long *)memory = bytes;
  }
  return memory + TW_BUFFER_HEAD;
}

/* A large buffer becomes the newest spare, and pushes the others along until one takes a free place or drops out. */
TW_FUNCTION void tw_free_buffer(char *buffer)
{
  if (!buffer)
    return;
  struct tw_spare spare = {buffer - TW_BUFFER_HEAD, *(long *)(buffer - TW_BUFFER_HEAD)};
  TW_USE_ON_HOST(tw_bytes_at(buffer, spare.bytes), 1);
  for (int next = 0; next < TW_SPARES && spare.memory && spare.bytes >= TW_SMALLEST_SPARE; next++) {
    const struct tw_spare older = tw_spares[next];
    tw_spares[next] = spare;
    spare = older;
  }
  free(spare.memory);
}

TW_FUNCTION MPI_Request *tw_new_request(tw_pending *pending)
{
  pending->requests = (MPI_Request *)tw_checked(realloc(pending->requests, (pending->count + 1) * sizeof *pending->requests));
  return &pending->requests[pending->count++];
}

/* Starts to send or receive a buffer. */
TW_FUNCTION void tw_start_transfer(const tw_context *context, tw_side side, char *buffer, long bytes, int peer, int tag,
                                   tw_pending *pending)
{
  const MPI_Comm communicator = context->transport->communicator;
  for (long done = 0; done < bytes; done += TILEWRIGHT_MESSAGE_LIMIT) {
    const long part = tw_min(bytes - done, TILEWRIGHT_MESSAGE_LIMIT);
    if (side == TW_SENDING) {
      TW_MPI(TW_SEND(buffer + done, part, MPI_BYTE, peer, tag, communicator, tw_new_request(pending)));
      tw_count_sent(part, 1);
    } else {
      TW_MPI(MPI_Irecv(buffer + done, part, MPI_BYTE, peer, tag, communicator, tw_new_request(pending)));
    }
  }
}

TW_FUNCTION void tw_wait(tw_pending *pending)
{
  const int before = tw_switch_to(pending->count ? TW_WAIT : tw_job->activity);
  for (int next = 0; next < pending->count; next++)
    TW_MPI(MPI_Wait(&pending->requests[next], MPI_STATUS_IGNORE));
  free(pending->requests);
  *pending = (tw_pending){0};
  tw_switch_to(before);
}

TW_FUNCTION int tw_is_complete(tw_pending *pending)
{
  int is_complete = 1;
  for (int next = 0; next < pending->count && is_complete; next++)
    TW_MPI(MPI_Test(&pending->requests[next], &is_complete, MPI_STATUS_IGNORE));
  return is_complete;
}

/* Frees the oldest sends that have left, and waits for more of them while the queue is longer than `most` or holds too
 * many bytes. */
TW_FUNCTION void tw_shorten_send_queue(struct tw_transport *transport, long most)
{
  for (; transport->oldest < transport->next; transport->oldest++) {
    tw_outgoing *oldest = &transport->sends[transport->oldest % transport->capacity];
    const long count = transport->next - transport->oldest;
    const int has_room = count <= most && (count == 1 || transport->queued_bytes <= TW_MOST_QUEUED_BYTES);
    if (has_room && !tw_is_complete(&oldest->pending))
      return;
    tw_wait(&oldest->pending);
    tw_free_buffer(oldest->buffer);
    transport->queued_bytes -= oldest->bytes;
  }
}

/* Takes over a buffer that is being sent. It never waits, since the peer may have sends of its own to start first. */
TW_FUNCTION void tw_queue_send(struct tw_transport *transport, tw_outgoing outgoing)
{
  if (transport->next - transport->oldest == transport->capacity) {
    const long capacity = 2 * transport->capacity + 16;
    tw_outgoing *larger = (tw_outgoing *)tw_memory(capacity * sizeof *larger);
    for (long number = transport->oldest; number < transport->next; number++)
      larger[number % capacity] = transport->sends[number % transport->capacity];
    free(transport->sends);
    transport->sends = larger;
    transport->capacity = capacity;
  }
  transport->sends[transport->next++ % transport->capacity] = outgoing;
  transport->queued_bytes += outgoing.bytes;
}

/* Starts to send a buffer from tw_buffer, and takes it over. */
TW_FUNCTION void tw_send_buffer(const tw_context *context, char *buffer, long bytes, int peer, int tag)
{
  tw_outgoing outgoing = {.buffer = buffer, .bytes = bytes};
  tw_start_transfer(context, TW_SENDING, buffer, bytes, peer, tag, &outgoing.pending);
  tw_queue_send(context->transport, outgoing);
}

/* Completes the sends, and frees the transport with its groups and the spare buffers. */
TW_FUNCTION void tw_close_transport(struct tw_transport *transport)
{
  tw_shorten_send_queue(transport, 0);
  while (transport->groups) {
    tw_group *group = transport->groups;
    transport->groups = group->next;
    TW_MPI(MPI_Comm_free(&group->communicator));
    free(group);
  }
  for (int next = 0; next < TW_SPARES; next++) {
    free(tw_spares[next].memory);
    tw_spares[next].memory = NULL;
  }
  free(transport->sends);
  free(transport);
}
