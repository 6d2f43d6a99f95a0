/* On x86-64 the registers are set directly: fesetround would need -lm, and does not reach the flush to zero. */
#include "rounding.h"

#if defined(__x86_64__)
enum { TW_SSE_ROUNDING = 0xe040, TW_X87_ROUNDING = 0x0c00 };

TW_FUNCTION long tw_rounding(void)
{
  unsigned sse;
  unsigned short x87;
  __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(sse), "=m"(x87));
  return (sse & TW_SSE_ROUNDING) | (x87 & TW_X87_ROUNDING);
}

TW_FUNCTION void tw_set_rounding(long rounding)
{
  unsigned sse;
  unsigned short x87;
  __asm__ volatile("stmxcsr %0; fnstcw %1" : "=m"(sse), "=m"(x87));
  sse = (sse & ~TW_SSE_ROUNDING) | (rounding & TW_SSE_ROUNDING);
  x87 = (x87 & ~TW_X87_ROUNDING) | (rounding & TW_X87_ROUNDING);
  __asm__ volatile("ldmxcsr %0; fldcw %1" : : "m"(sse), "m"(x87) : "memory");
}
#else
extern int fegetround(void), fesetround(int);

TW_FUNCTION long tw_rounding(void) { return fegetround(); }
TW_FUNCTION void tw_set_rounding(long rounding) { fesetround(rounding); }
#endif

TW_FUNCTION long tw_round_as(long rounding)
{
  const long before = tw_rounding();
  if (before != rounding)
    tw_set_rounding(rounding);
  return before;
}
