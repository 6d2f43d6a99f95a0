/* When a loop runs on threads. */
#include "paths.h"

/* Starting threads costs about as much as this many statement instances. */
#define TW_WORTH_THREADS(instances) (TW_PAYS((instances) >= 1e5, "threads") && !tw_is_forked_child())

TW_FUNCTION int tw_is_forked_child(void);
