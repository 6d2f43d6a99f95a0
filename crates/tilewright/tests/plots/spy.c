/* Watches a generated program from outside, without a change to its text.
 *
 * The program is built with -finstrument-functions, so each call of a tile's function gets a number
 * here. Its statements call `cbrt` with a code for their instance. This `cbrt` notes the code, the
 * rank and the call that it came from, and returns the rank. */
#include <stdio.h>
#include <stdlib.h>

#define UNWATCHED __attribute__((no_instrument_function))

static long open_calls[1024], depth, calls;

UNWATCHED void __cyg_profile_func_enter(void *function, void *caller) { open_calls[depth++] = ++calls; }

UNWATCHED void __cyg_profile_func_exit(void *function, void *caller) { depth--; }

UNWATCHED double cbrt(double code)
{
  static FILE *notes;
  const char *rank = getenv("OMPI_COMM_WORLD_RANK");
  if (!notes) {
    char name[32];
    sprintf(name, "ran.%s", rank);
    notes = fopen(name, "w");
  }
  fprintf(notes, "%ld %ld\n", open_calls[depth - 1], (long)code);
  fflush(notes);
  return atoi(rank);
}
