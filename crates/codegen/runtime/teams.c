/* Tiles that wait for their neighbours alone, with no barrier after each wavefront. */
#include "teams.h"
#include <sched.h>

TW_FUNCTION int tw_is_first_thread(void)
{
#ifdef _OPENMP
  extern int omp_get_thread_num(void);
  return omp_get_thread_num() == 0;
#else
  return 1;
#endif
}

/* A thread beyond the most workers gets no place, and claims nothing. */
TW_FUNCTION tw_worker *tw_join(tw_wavefronts *tiles)
{
  const long number = __atomic_fetch_add(&tiles->joined, 1, __ATOMIC_SEQ_CST);
  return number < TW_MOST_WORKERS ? &tiles->workers[number] : 0;
}

TW_FUNCTION int tw_must_wait_for(tw_worker *other, const tw_worker *me)
{
  const long ticket = __atomic_load_n(&other->ticket, __ATOMIC_ACQUIRE);
  return ticket && ticket < me->ticket && __atomic_load_n(&other->first, __ATOMIC_ACQUIRE) <= me->first
         && __atomic_load_n(&other->second, __ATOMIC_ACQUIRE) <= me->second;
}

/* Whether this thread is the first to reach the tile. If so, it returns once the tiles that it may need are done. */
TW_FUNCTION int tw_claim(tw_wavefronts *tiles, tw_worker *me, long ticket, long first, long second)
{
  long before = ticket - 1;
  if (!me || __atomic_load_n(&tiles->claimed, __ATOMIC_RELAXED) > before)
    return 0;
  /* Whoever claims a later tile must see this one. */
  __atomic_store_n(&me->first, first, __ATOMIC_RELEASE);
  __atomic_store_n(&me->second, second, __ATOMIC_RELEASE);
  __atomic_store_n(&me->ticket, ticket, __ATOMIC_RELEASE);
  if (!__atomic_compare_exchange_n(&tiles->claimed, &before, ticket, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
    tw_finish_tile(me);
    return 0;
  }
  const long joined = tw_min(__atomic_load_n(&tiles->joined, __ATOMIC_SEQ_CST), TW_MOST_WORKERS);
  for (long other = 0; other < joined; other++)
    for (long spins = 0; tw_must_wait_for(&tiles->workers[other], me); spins++)
      if (spins > 1000)
        sched_yield();
  return 1;
}
