/* MPI starts before main and ends at exit. The constructors of priority 101 have numbered the regions of the
 * translated files by then, alike on all ranks.
 *
 * The constructors of a shared library run before those of the program. So MPI is started by the file whose copy of
 * `tilewright_service` the linker chose for all, which is the program's if that has one. */
#include "drop_in.h"
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static void tw_start(void);

TW_SHARED_BY_FILES struct tilewright_service {
  void (*starter)(void);
  tw_region *last;
  int is_running;
} tilewright_service = {tw_start, NULL, 0};

/* What rank 0 tells the others. */
typedef struct {
  long region; /* or TW_STOP */
  long rounding;
} tw_command;

enum { TW_STOP = 0 };

/* A region that is loaded once MPI runs is known to rank 0 alone, and keeps the number 0. */
TW_FUNCTION void tw_register(tw_region *region)
{
  if (tilewright_service.is_running)
    return;
  region->earlier = tilewright_service.last;
  region->number = region->earlier ? region->earlier->number + 1 : 1;
  tilewright_service.last = region;
}

TW_FUNCTION tw_command tw_broadcast_command(tw_command command)
{
  TW_MPI(MPI_Bcast(&command, 2, MPI_LONG, 0, MPI_COMM_WORLD));
  return command;
}

/* Every rank gets the sizes, the arrays' shapes and the scalars that are only read. */
TW_FUNCTION void tw_broadcast_arguments(const tw_region *region, long *size, tw_array *arrays)
{
  TW_MPI(MPI_Bcast(size, region->sizes, MPI_LONG, 0, MPI_COMM_WORLD));
  TW_MPI(MPI_Bcast(arrays, region->arrays * sizeof *arrays, MPI_BYTE, 0, MPI_COMM_WORLD));
  for (tw_array *array = arrays; array < arrays + region->arrays; array++) {
    /* A resident array is known by its address on rank 0. */
    if (tw_rank() != 0 && !(region->resident && array->rank))
      array->base = array->owned = NULL;
    if (array->rank || array->written)
      continue;
    if (!array->base)
      array->base = array->owned = tw_memory(array->bytes);
    TW_MPI(MPI_Bcast(array->base, array->bytes, MPI_BYTE, 0, MPI_COMM_WORLD));
  }
}

/* Why this thread cannot have the ranks serve the region, or null if it can. */
TW_FUNCTION const char *tw_why_alone(const tw_region *region)
{
  int is_main = 0;
  if (tw_is_forked_child())
    return "a forked child has no ranks";
  if (!tilewright_service.is_running || tw_job->finished)
    return "MPI is not running, or was started by other code than this file's";
  if (!region->number)
    return "it was loaded after the ranks had started";
  TW_MPI(MPI_Is_thread_main(&is_main));
  return is_main && !tw_is_among_users_threads() ? NULL : "it is called from one of several threads";
}

/* Rank 0 calls it to run a region on all ranks. Returns 0 if the caller has to run the original loops by itself.
 * No assumption has failed then, so a strict build goes on. */
TW_FUNCTION int tw_launch(const tw_region *region, const long *size, tw_array *arrays)
{
  const char *reason = tw_why_alone(region);
  if (reason)
    return tw_trace("original", region->line, reason);
  tw_broadcast_command((tw_command){region->number, tw_rounding()});
  tw_broadcast_arguments(region, (long *)size, arrays);
  region->serve(size, arrays);
  return 1;
}

/* What the other ranks do in place of main. */
TW_FUNCTION void tw_serve_regions(void)
{
  for (;;) {
    const tw_command command = tw_broadcast_command((tw_command){0});
    if (command.region == TW_STOP)
      return;
    const tw_region *region = tilewright_service.last;
    while (region->number != command.region)
      region = region->earlier;
    long size[region->sizes + 1];
    tw_array arrays[region->arrays + 1];
    tw_broadcast_arguments(region, size, arrays);
    tw_round_as(command.rounding);
    region->serve(size, arrays);
    tw_release(arrays, region->arrays);
  }
}

TW_FUNCTION void tw_stop_ranks(void)
{
  if (tw_job->finished || tw_is_forked_child())
    return;
  tw_broadcast_command((tw_command){TW_STOP, 0});
  tw_finish();
}

__attribute__((constructor(102))) static void tw_start(void)
{
  int provided, is_started;
  if (tilewright_service.starter != tw_start)
    return;
  TW_MPI(MPI_Initialized(&is_started));
  if (is_started)
    return;
  TW_MPI(MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided));
  tilewright_service.is_running = 1;
  tw_share_processors(MPI_COMM_WORLD);
  tw_start_record(MPI_COMM_WORLD);
  if (tw_rank() == 0) {
    atexit(tw_stop_ranks);
    return;
  }
  tw_serve_regions();
  tw_finish();
  /* The user's destructors belong to rank 0 alone. */
  _Exit(0);
}

/* Another file of the program may start MPI too. These two stand in front of MPI's own, to say what is wrong.
 * An MPI that makes them macros, as a simulator does, keeps its own. */
#ifndef MPI_Init
#pragma weak dlsym

TW_SHARED_BY_FILES int MPI_Init_thread(int *count, char ***arguments, int required, int *provided)
{
  if (tilewright_service.is_running) {
    fprintf(stderr,
            "tilewright: this program calls MPI_Init, and a file of it that was compiled with --target mpi has\n"
            "started MPI already, to run main on rank 0 alone. In a program that uses MPI itself, compile that\n"
            "file with --emit library, or with --target openmp.\n");
    exit(1);
  }
  /* A profiling tool may have its own between ours and MPI's. This handle is RTLD_NEXT. */
  __typeof__(&MPI_Init_thread) next = NULL;
  if (dlsym)
    *(void **)&next = dlsym((void *)-1L, "MPI_Init_thread");
  return (next ? next : PMPI_Init_thread)(count, arguments, required, provided);
}

TW_SHARED_BY_FILES int MPI_Init(int *count, char ***arguments)
{
  int provided;
  return MPI_Init_thread(count, arguments, MPI_THREAD_SINGLE, &provided);
}
#endif
