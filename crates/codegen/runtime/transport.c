/* Bytes on their way between ranks. A send returns at once, and its buffer is freed when it has left. */
#include "team.h"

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
enum { TW_MOST_PARCELS = 256, TW_MOST_PARCEL_BYTES = 16 << 20 };

typedef struct {
  MPI_Request *requests;
  int count;
} tw_pending;

typedef struct {
  tw_pending pending;
  char *buffer;
  long bytes;
} tw_parcel;

/* The ranks that differ only along some axes of a template. */
typedef struct tw_group {
  int on, axes;
  MPI_Comm ranks;
  struct tw_group *next;
} tw_group;

struct tw_post {
  MPI_Comm all;
  tw_parcel *outbox; /* a ring */
  long capacity, oldest, next, bytes;
  struct tw_arrival *arrivals;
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

/* Fresh pages cost more than filling them, so a few large buffers are kept for the next message. */
static __thread struct tw_spare {
  char *memory;
  long bytes;
} tw_spares[4];

enum { TW_SPARES = sizeof tw_spares / sizeof *tw_spares, TW_BUFFER_HEAD = 64, TW_SMALLEST_SPARE = 1 << 16 };

TW_FUNCTION char *tw_buffer(long bytes)
{
  for (struct tw_spare *spare = tw_spares; spare < tw_spares + TW_SPARES; spare++)
    if (spare->memory && bytes <= spare->bytes && spare->bytes <= 2 * bytes) {
      char *memory = spare->memory;
      spare->memory = NULL;
      return memory + TW_BUFFER_HEAD;
    }
  char *memory = tw_memory(bytes + TW_BUFFER_HEAD);
  *(long *)memory = bytes;
  return memory + TW_BUFFER_HEAD;
}

TW_FUNCTION void tw_free_buffer(char *buffer)
{
  struct tw_spare spare = {buffer ? buffer - TW_BUFFER_HEAD : NULL, buffer ? *(long *)(buffer - TW_BUFFER_HEAD) : 0};
  for (int next = 0; next < TW_SPARES && spare.memory && spare.bytes >= TW_SMALLEST_SPARE; next++) {
    const struct tw_spare older = tw_spares[next];
    tw_spares[next] = spare;
    spare = older;
  }
  free(spare.memory);
}

TW_FUNCTION MPI_Request *tw_new_request(tw_pending *pending)
{
  pending->requests = tw_checked(realloc(pending->requests, (pending->count + 1) * sizeof *pending->requests));
  return &pending->requests[pending->count++];
}

/* Starts to send or receive a buffer. */
TW_FUNCTION void tw_post_bytes(const tw_team *team, char *buffer, long bytes, int peer, int tag, int sending,
                               tw_pending *pending)
{
  for (long done = 0, part; done < bytes; done += part) {
    part = tw_min(bytes - done, TILEWRIGHT_MESSAGE_LIMIT);
    if (sending)
      TW_MPI(TW_SEND(buffer + done, part, MPI_BYTE, peer, tag, team->post->all, tw_new_request(pending)));
    else
      TW_MPI(MPI_Irecv(buffer + done, part, MPI_BYTE, peer, tag, team->post->all, tw_new_request(pending)));
    tw_count_sent(part, sending);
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

/* Frees the parcels that have left, and waits for older ones until at most `most` remain. */
TW_FUNCTION void tw_clear_outbox(struct tw_post *post, long most)
{
  for (; post->oldest < post->next; post->oldest++) {
    tw_parcel *parcel = &post->outbox[post->oldest % post->capacity];
    const long count = post->next - post->oldest;
    int has_left = 1;
    if (count <= most && (count == 1 || post->bytes <= TW_MOST_PARCEL_BYTES))
      for (int next = 0; next < parcel->pending.count && has_left; next++)
        TW_MPI(MPI_Test(&parcel->pending.requests[next], &has_left, MPI_STATUS_IGNORE));
    if (!has_left)
      return;
    tw_wait(&parcel->pending);
    tw_free_buffer(parcel->buffer);
    post->bytes -= parcel->bytes;
  }
}

/* Takes over a buffer that is being sent. It never waits, since the peer may have sends of its own to post first. */
TW_FUNCTION void tw_hand_over(struct tw_post *post, tw_parcel parcel)
{
  if (post->next - post->oldest == post->capacity) {
    tw_parcel *larger = tw_memory((2 * post->capacity + 16) * sizeof *larger);
    for (long next = post->oldest; next < post->next; next++)
      larger[next % (2 * post->capacity + 16)] = post->outbox[next % post->capacity];
    free(post->outbox);
    post->outbox = larger;
    post->capacity = 2 * post->capacity + 16;
  }
  post->outbox[post->next++ % post->capacity] = parcel;
  post->bytes += parcel.bytes;
}

TW_FUNCTION void tw_send_away(const tw_team *team, char *buffer, long bytes, int peer, int tag)
{
  tw_parcel parcel = {.buffer = buffer, .bytes = bytes};
  tw_post_bytes(team, buffer, bytes, peer, tag, 1, &parcel.pending);
  tw_hand_over(team->post, parcel);
}
