/* Bytes on their way between ranks, and the record of a run.
 * Sends never block. A send's buffer is freed later, once it has left. */
#include "team.h"

#include <mpi.h>
#include <stddef.h>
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
enum { TW_PUSH_TAG, TW_VIEW_TAG };
enum { TW_COMPUTE, TW_PACK, TW_WAIT, TW_ELSEWHERE, TW_MOST_EVENTS = 4096 };

typedef struct {
  double seconds[TW_ELSEWHERE + 1];
  long bytes, messages, events;
  struct {
    long kind;
    double start, end;
  } event[TW_MOST_EVENTS];
} tw_record;

/* One for all translated files of a program. */
__attribute__((weak)) struct tilewright_job {
  int finished, profiled, activity;
  double started, since;
  tw_record record;
} tilewright_job;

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

TW_FUNCTION int tw_rank(void)
{
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

/* All ranks call it. Rank 0's environment decides whether times are taken. */
TW_FUNCTION void tw_start_record(MPI_Comm all)
{
  tilewright_job.profiled = getenv("TILEWRIGHT_PROFILE") != NULL;
  MPI_Bcast(&tilewright_job.profiled, 1, MPI_INT, 0, all);
  if (tilewright_job.profiled)
    MPI_Barrier(all);
  memset(&tilewright_job.record, 0, offsetof(tw_record, event));
  tilewright_job.activity = TW_ELSEWHERE;
  tilewright_job.started = tilewright_job.since = MPI_Wtime();
}

/* Books the time since the last call, and returns what the rank was doing. */
TW_FUNCTION int tw_switch_to(int activity)
{
  const int before = tilewright_job.activity;
  if (!tilewright_job.profiled || activity == before)
    return before;
  tw_record *record = &tilewright_job.record;
  const double now = MPI_Wtime();
  record->seconds[before] += now - tilewright_job.since;
  if (before != TW_ELSEWHERE && record->events < TW_MOST_EVENTS) {
    record->event[record->events].kind = before;
    record->event[record->events].start = tilewright_job.since - tilewright_job.started;
    record->event[record->events++].end = now - tilewright_job.started;
  }
  tilewright_job.activity = activity;
  tilewright_job.since = now;
  return before;
}

TW_FUNCTION void tw_count_sent(long bytes, long receivers)
{
  tilewright_job.record.bytes += bytes * receivers;
  tilewright_job.record.messages += receivers;
}

TW_FUNCTION FILE *tw_open_report(const char *variable, int rank)
{
  const char *path = rank == 0 ? getenv(variable) : NULL;
  FILE *file = path ? fopen(path, "w") : NULL;
  if (path && !file)
    fprintf(stderr, "tilewright: cannot write %s, which %s names\n", path, variable);
  return file;
}

TW_FUNCTION void tw_print_record(FILE *file, int rank, const tw_record *record)
{
  const char *const kinds[] = {"compute", "pack", "wait"};
  fprintf(file, "%s\n{\"rank\": %d", rank ? "," : "{\"ranks\": [", rank);
  /* Whole nanoseconds, so that the user's locale has no say. */
  for (int kind = 0; kind < TW_ELSEWHERE; kind++)
    fprintf(file, ", \"%s\": %.0fe-9", kinds[kind], 1e9 * record->seconds[kind]);
  fprintf(file, ", \"bytes\": %ld, \"messages\": %ld, \"events\": [", record->bytes, record->messages);
  for (long next = 0; next < record->events; next++)
    fprintf(file, "%s[\"%s\", %.0fe-9, %.0fe-9]", next ? ", " : "", kinds[record->event[next].kind],
            1e9 * record->event[next].start, 1e9 * record->event[next].end);
  fprintf(file, "]}");
}

/* All ranks call it. Writes the files that TILEWRIGHT_TRAFFIC and TILEWRIGHT_PROFILE name, if any. */
TW_FUNCTION void tw_report(MPI_Comm all)
{
  tw_record *record = &tilewright_job.record;
  long own[] = {record->bytes, record->messages}, sums[2];
  int rank, ranks;
  MPI_Comm_rank(all, &rank);
  MPI_Comm_size(all, &ranks);
  MPI_Reduce(own, sums, 2, MPI_LONG, MPI_SUM, 0, all);
  FILE *file = tw_open_report("TILEWRIGHT_TRAFFIC", rank);
  if (file) {
    fprintf(file, "{\"bytes\": %ld, \"messages\": %ld}\n", sums[0], sums[1]);
    fclose(file);
  }
  if (!tilewright_job.profiled)
    return;
  if (rank != 0)
    MPI_Send(record, sizeof *record, MPI_BYTE, 0, TW_PUSH_TAG, all);
  file = tw_open_report("TILEWRIGHT_PROFILE", rank);
  for (int peer = 0; rank == 0 && peer < ranks; peer++) {
    if (peer != 0)
      MPI_Recv(record, sizeof *record, MPI_BYTE, peer, TW_PUSH_TAG, all, MPI_STATUS_IGNORE);
    if (file)
      tw_print_record(file, peer, record);
  }
  if (file) {
    fprintf(file, "\n]}\n");
    fclose(file);
  }
}

/* All ranks call it. */
TW_FUNCTION void tw_finish(void)
{
  tw_report(MPI_COMM_WORLD);
  tilewright_job.finished = 1;
  MPI_Finalize();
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
      TW_SEND(buffer + done, part, MPI_BYTE, peer, tag, team->post->all, tw_new_request(pending));
    else
      MPI_Irecv(buffer + done, part, MPI_BYTE, peer, tag, team->post->all, tw_new_request(pending));
    tw_count_sent(part, sending);
  }
}

TW_FUNCTION void tw_wait(tw_pending *pending)
{
  const int before = tw_switch_to(pending->count ? TW_WAIT : tilewright_job.activity);
  for (int next = 0; next < pending->count; next++)
    MPI_Wait(&pending->requests[next], MPI_STATUS_IGNORE);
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
        MPI_Test(&parcel->pending.requests[next], &has_left, MPI_STATUS_IGNORE);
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
