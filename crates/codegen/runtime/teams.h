/* Threads that stay together through a time loop, or through all wavefronts of some tiles. */
#include "arrays.h"

#ifdef _OPENMP
#define TW_WAIT_FOR_TEAM _Pragma("omp barrier") (void)0
#else
#define TW_WAIT_FOR_TEAM (void)0
#endif

TW_FUNCTION int tw_is_first_thread(void);

/* The tile that a thread is at: its place in the order of all tiles, or 0 for none, and its two numbers. */
typedef struct {
  long ticket, first, second;
} __attribute__((aligned(64))) tw_worker;

#define TW_MOST_WORKERS 256

/* Tiles are claimed in order. So each earlier one is done or is with a worker, and only those have to be waited for. */
typedef struct {
  long claimed, joined;
  tw_worker workers[TW_MOST_WORKERS];
} tw_wavefronts;

TW_FUNCTION tw_worker *tw_join(tw_wavefronts *tiles);
TW_FUNCTION int tw_claim(tw_wavefronts *tiles, tw_worker *me, long ticket, long first, long second);
TW_FUNCTION inline void tw_finish_tile(tw_worker *me) { __atomic_store_n(&me->ticket, 0, __ATOMIC_RELEASE); }
