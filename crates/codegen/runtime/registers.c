/* Tasks for register tiles. */
#include "registers.h"

TW_FUNCTION int tw_threads(void)
{
#ifdef _OPENMP
  extern int omp_get_max_threads(void), omp_in_parallel(void);
  return omp_in_parallel() ? 1 : omp_get_max_threads();
#else
  return 1;
#endif
}

/* A task packs its columns' operands for itself, so rows are cut only as far as threads need work. */
TW_FUNCTION tw_tasks tw_cut_cells(long rows, long columns, long width, long fitting, int threads)
{
  const long most = tw_max(width, TW_PACKED_COLUMNS(fitting) / width * width);
  tw_tasks tasks = {1, rows, columns, rows, tw_even_share(columns, most, width)};
  const long across = (columns + tasks.columns - 1) / tasks.columns;
  if (threads > 1) {
    const long down = (6 * threads + across - 1) / across;
    tasks.rows = tw_even_share(rows, tw_max(48, (rows + down - 1) / down), TW_TILE_ROWS);
  }
  tasks.count = across * ((rows + tasks.rows - 1) / tasks.rows);
  return tasks;
}
