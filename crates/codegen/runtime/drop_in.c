/* MPI starts before main and ends at exit. The constructors of priority 101 have numbered every
 * region of every translated file by then, alike on all ranks. */
#include "drop_in.h"
#include <mpi.h>
#include <stdlib.h>

/* One for all translated files of a program. */
__attribute__((weak)) struct tilewright_regions {
  tw_region *last;
  int started;
} tilewright_regions;

enum { tw_stop = 0 };

TW_FUNCTION void tw_register(tw_region *region)
{
  region->earlier = tilewright_regions.last;
  region->number = region->earlier ? region->earlier->number + 1 : 1;
  tilewright_regions.last = region;
}

/* Every rank gets the sizes, the arrays' shapes and the scalars that are only read. */
TW_FUNCTION void tw_share(const tw_region *region, long *size, tw_array *arrays)
{
  MPI_Bcast(size, region->sizes, MPI_LONG, 0, MPI_COMM_WORLD);
  MPI_Bcast(arrays, region->arrays * sizeof *arrays, MPI_BYTE, 0, MPI_COMM_WORLD);
  for (tw_array *array = arrays; array < arrays + region->arrays; array++) {
    /* A resident array is known by its address on rank 0. */
    if (tw_rank() != 0 && !(region->resident && array->rank))
      array->base = array->owned = NULL;
    if (array->rank || array->written)
      continue;
    if (!array->base)
      array->base = array->owned = tw_memory(array->bytes);
    MPI_Bcast(array->base, array->bytes, MPI_BYTE, 0, MPI_COMM_WORLD);
  }
}

/* Returns 0 on a thread that may not call MPI, which then runs the original loops by itself. */
TW_FUNCTION int tw_launch(const tw_region *region, const long *size, tw_array *arrays)
{
  int is_main = 0, number = region->number;
  if (tilewright_regions.started && !tilewright_job.finished)
    MPI_Is_thread_main(&is_main);
  if (!is_main)
    return 0;
  MPI_Bcast(&number, 1, MPI_INT, 0, MPI_COMM_WORLD);
  tw_share(region, (long *)size, arrays);
  region->serve(size, arrays);
  return 1;
}

TW_FUNCTION void tw_serve_regions(void)
{
  for (;;) {
    int number;
    MPI_Bcast(&number, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (number == tw_stop)
      return;
    const tw_region *region = tilewright_regions.last;
    while (region->number != number)
      region = region->earlier;
    long size[region->sizes + 1];
    tw_array arrays[region->arrays + 1];
    tw_share(region, size, arrays);
    region->serve(size, arrays);
    tw_release(arrays, region->arrays);
  }
}

TW_FUNCTION void tw_dismiss(void)
{
  int number = tw_stop;
  if (tilewright_job.finished)
    return;
  MPI_Bcast(&number, 1, MPI_INT, 0, MPI_COMM_WORLD);
  tw_finish();
}

__attribute__((constructor(102))) static void tw_start(void)
{
  int provided;
  if (tilewright_regions.started++)
    return;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
  tw_start_record(MPI_COMM_WORLD);
  if (tw_rank() == 0) {
    atexit(tw_dismiss);
    return;
  }
  tw_serve_regions();
  tw_finish();
  /* The user's destructors belong to rank 0 alone. */
  _Exit(0);
}
