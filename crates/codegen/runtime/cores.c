/* A rank's threads: how many it may have, and how they share out tasks of the run-time. */
#include "rounding.h"
#include "threads.h"

#include <mpi.h>
#include <stdlib.h>

#ifdef _OPENMP
extern int omp_get_max_threads(void), omp_get_num_procs(void);
extern void omp_set_num_threads(int);
/* Under a name of our own, since the headers declare it only for some programs. */
extern int tw_get_affinity(int process, unsigned long bytes, void *mask) __asm__("sched_getaffinity");

TW_FUNCTION int tw_most_threads(void) { return omp_get_max_threads(); }
TW_FUNCTION void tw_set_most_threads(int threads) { omp_set_num_threads(threads); }

/* All ranks call it. Unless the user has chosen a number, the ranks of a node share its processors evenly. */
TW_FUNCTION void tw_share_processors(MPI_Comm all)
{
  enum { TW_MASK_WORDS = 64 };
  unsigned long mask[TW_MASK_WORDS] = {0};
  MPI_Comm node;
  int ranks, processors = 0;
  tw_get_affinity(0, sizeof mask, mask);
  TW_MPI(MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
  TW_MPI(MPI_Comm_size(node, &ranks));
  TW_MPI(MPI_Allreduce(MPI_IN_PLACE, mask, TW_MASK_WORDS, MPI_UNSIGNED_LONG, MPI_BOR, node));
  TW_MPI(MPI_Comm_free(&node));
  for (int word = 0; word < TW_MASK_WORDS; word++)
    processors += __builtin_popcountl(mask[word]);
  /* OpenMP may have bound this thread to one of its processors already. */
  processors = tw_max(processors, omp_get_num_procs());
  const char *chosen = getenv("OMP_NUM_THREADS");
  if (!chosen || !*chosen)
    tw_set_most_threads(tw_max(1, tw_min(tw_most_threads(), processors / ranks)));
}
#else
TW_FUNCTION int tw_most_threads(void) { return 1; }
TW_FUNCTION void tw_set_most_threads(int threads) { (void)threads; }
TW_FUNCTION void tw_share_processors(MPI_Comm all) { (void)all; }
#endif

typedef void tw_task(const void *state, long number);

/* Runs the tasks from 0 to `count` - 1 in any order, on threads if they have enough instances in all. */
TW_FUNCTION void tw_share_out(long count, double instances, tw_task *task, const void *state)
{
  if (count < 2 || tw_most_threads() < 2 || !TW_WORTH_THREADS(instances)) {
    for (long number = 0; number < count; number++)
      task(state, number);
    return;
  }
#ifdef _OPENMP
  const long callers_rounding = tw_rounding();
#pragma omp parallel
  {
    const long own_rounding = tw_round_as(callers_rounding);
#pragma omp for schedule(dynamic) nowait
    for (long number = 0; number < count; number++)
      task(state, number);
    tw_round_as(own_rounding);
  }
#endif
}
