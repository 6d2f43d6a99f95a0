/* What the hooks in the user's statements need, whether the arrays lie on ranks or on a device. */
#include "intervals.h"

/* Code that touches so many single elements of an array is taken to want all of it. */
enum { TW_MOST_TOUCHES = 32 };

TW_FUNCTION int tw_is_worth_launching(int is_long);

/* Brings the arrays of this kind, and of all before it, to the user's memory. */
static void tw_bring_back(int kind);
/* The host is about to set all of these bytes. */
static void tw_overwrite(void *address, unsigned long bytes);
/* The values in the interval will never be read. */
static void tw_discard(tw_interval interval);
