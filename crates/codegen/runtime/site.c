/* What the tests in front of a region call. */
#include "paths.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Returns 0, which has the caller run the original loops. */
static int tilewright_fall_back(int line, const char *reason)
{
  tw_trace("original", line, reason);
#ifdef TILEWRIGHT_STRICT
  fprintf(stderr, "tilewright: the region at line %d runs as written: %s\n", line, reason);
  exit(1);
#else
  return 0;
#endif
}

/* Moves to the next character that is no space, and returns whether the spaces kept two tokens apart. */
TW_FUNCTION int tw_skip_spaces(const char **text, char previous)
{
  const int has_space = **text == ' ';
  while (**text == ' ')
    ++*text;
  return has_space && !strchr("()[]{},;", previous) && !strchr("()[]{},;", **text);
}

/* Compilers may differ in the spaces that they leave beside brackets and commas. */
static int tilewright_same_tokens(const char *one, const char *other)
{
  for (char previous = ',';; previous = *one++, other++) {
    if (tw_skip_spaces(&one, previous) != tw_skip_spaces(&other, previous) || *one != *other)
      return 0;
    if (!*one)
      return 1;
  }
}

TW_FUNCTION int tw_is_among_users_threads(void)
{
#ifdef _OPENMP
  extern int omp_in_parallel(void);
  return omp_in_parallel();
#else
  return 0;
#endif
}
