/* Which way a run takes: the generated loops or the original ones, and the shortcuts for small sizes. */
#include "arrays.h"

/* `tilewright run` builds with TILEWRIGHT_TRACE, and reads the file that the variable of that name gives. */
#ifdef TILEWRIGHT_TRACE
TW_FUNCTION int tw_trace(const char *path, int line, const char *detail);
#else
TW_FUNCTION inline int tw_trace(const char *path, int line, const char *detail)
{
  return (void)path, (void)line, (void)detail, 0;
}
#endif

/* Whether to take the way that pays at large sizes. Small ones do without `what`. */
#if defined(TILEWRIGHT_STRICT) || defined(TILEWRIGHT_NO_SHORTCUTS)
#define TW_PAYS(is_large, what) ((is_large) || 1)
#else
#define TW_PAYS(is_large, what) ((is_large) || tw_trace("shortcut", 0, what))
#endif
