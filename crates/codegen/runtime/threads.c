/* A child of fork has none of its parent's threads or ranks, and would wait for them for ever. */
#include "threads.h"
#include <unistd.h>

static long tw_first_process;

__attribute__((constructor(101))) static void tw_note_process(void) { tw_first_process = getpid(); }

TW_FUNCTION int tw_is_forked_child(void) { return tw_first_process && tw_first_process != getpid(); }
