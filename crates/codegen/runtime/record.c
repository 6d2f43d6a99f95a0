/* The record of a run: where each rank's time went, and what it sent. */
#include "context.h"

#include <mpi.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TW_VALUE_TAG, TW_VIEW_TAG, TW_RECORD_TAG, TW_FILE_TAG };
/* What a rank may be doing. TW_PACK is all work of the run-time's own, and TW_ELSEWHERE all outside a region. */
enum { TW_COMPUTE, TW_PACK, TW_WAIT, TW_ELSEWHERE };
enum { TW_MOST_EVENTS = 4096 };

typedef struct {
  double seconds[TW_ELSEWHERE + 1];
  long bytes, messages, events;
  struct {
    long kind;
    double start, end;
  } event[TW_MOST_EVENTS];
} tw_record;

/* One for all translated files of a program, and for the shared libraries that it is linked with. */
#define TW_SHARED_BY_FILES __attribute__((weak, visibility("default")))

TW_SHARED_BY_FILES struct tilewright_run {
  int finished, profiled, activity;
  double started, since;
  tw_record record;
} tilewright_run;

/* The run that this thread works for. Each call of a library is a run of its own. */
static __thread struct tilewright_run *tw_job = &tilewright_run;

/* The other ranks would wait for ever for one that gave up halfway, so a failure ends them all. */
TW_FUNCTION void tw_check_mpi(int status, const char *call)
{
  char reason[MPI_MAX_ERROR_STRING] = "";
  int length;
  if (status == MPI_SUCCESS)
    return;
  MPI_Error_string(status, reason, &length);
  fprintf(stderr, "tilewright: %.*s failed: %s\n", (int)strcspn(call, "("), call, reason);
  MPI_Abort(MPI_COMM_WORLD, 1);
  exit(1);
}

#define TW_MPI(call) tw_check_mpi(call, #call)

TW_FUNCTION int tw_rank(void)
{
  int rank;
  TW_MPI(MPI_Comm_rank(MPI_COMM_WORLD, &rank));
  return rank;
}

/* All ranks call it. Rank 0's environment decides whether times are taken. */
TW_FUNCTION void tw_start_record(MPI_Comm all)
{
  tw_job->profiled = getenv("TILEWRIGHT_PROFILE") != NULL;
  TW_MPI(MPI_Bcast(&tw_job->profiled, 1, MPI_INT, 0, all));
  if (tw_job->profiled)
    TW_MPI(MPI_Barrier(all));
  memset(&tw_job->record, 0, offsetof(tw_record, event));
  tw_job->activity = TW_ELSEWHERE;
  tw_job->started = tw_job->since = MPI_Wtime();
}

/* Books the time since the last call, and returns what the rank was doing. */
TW_FUNCTION int tw_switch_to(int activity)
{
  const int before = tw_job->activity;
  if (!tw_job->profiled || activity == before)
    return before;
  tw_record *record = &tw_job->record;
  const double now = MPI_Wtime();
  record->seconds[before] += now - tw_job->since;
  if (before != TW_ELSEWHERE && record->events < TW_MOST_EVENTS) {
    record->event[record->events].kind = before;
    record->event[record->events].start = tw_job->since - tw_job->started;
    record->event[record->events].end = now - tw_job->started;
    record->events++;
  }
  tw_job->activity = activity;
  tw_job->since = now;
  return before;
}

TW_FUNCTION void tw_count_sent(long bytes, long receivers)
{
  tw_job->record.bytes += bytes * receivers;
  tw_job->record.messages += receivers;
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

TW_FUNCTION void tw_report_traffic(MPI_Comm all, int rank)
{
  long own[] = {tw_job->record.bytes, tw_job->record.messages};
  long sums[2];
  TW_MPI(MPI_Reduce(own, sums, 2, MPI_LONG, MPI_SUM, 0, all));
  FILE *file = tw_open_report("TILEWRIGHT_TRAFFIC", rank);
  if (file) {
    fprintf(file, "{\"bytes\": %ld, \"messages\": %ld}\n", sums[0], sums[1]);
    fclose(file);
  }
}

TW_FUNCTION void tw_report_profile(MPI_Comm all, int rank, int ranks)
{
  tw_record *record = &tw_job->record;
  if (rank != 0) {
    TW_MPI(MPI_Send(record, sizeof *record, MPI_BYTE, 0, TW_RECORD_TAG, all));
    return;
  }
  FILE *file = tw_open_report("TILEWRIGHT_PROFILE", rank);
  for (int peer = 0; peer < ranks; peer++) {
    if (peer != 0)
      TW_MPI(MPI_Recv(record, sizeof *record, MPI_BYTE, peer, TW_RECORD_TAG, all, MPI_STATUS_IGNORE));
    if (file)
      tw_print_record(file, peer, record);
  }
  if (file) {
    fprintf(file, "\n]}\n");
    fclose(file);
  }
}

/* All ranks call it. Writes the files that TILEWRIGHT_TRAFFIC and TILEWRIGHT_PROFILE name, if any. */
TW_FUNCTION void tw_report(MPI_Comm all)
{
  int rank, ranks;
  TW_MPI(MPI_Comm_rank(all, &rank));
  TW_MPI(MPI_Comm_size(all, &ranks));
  tw_report_traffic(all, rank);
  if (tw_job->profiled)
    tw_report_profile(all, rank, ranks);
}

/* All ranks call it. */
TW_FUNCTION void tw_finish(void)
{
  tw_report(MPI_COMM_WORLD);
  tw_job->finished = 1;
  TW_MPI(MPI_Finalize());
}
