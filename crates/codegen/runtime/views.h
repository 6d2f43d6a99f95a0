/* Boxes of remote elements, which a rank has in a buffer for one execution of a phase. */
#include "team.h"

enum { TW_STAGED, TW_HALO, TW_MOVED, TW_REDUCED };

typedef struct {
  int array, kind;
  int shared; /* a mask of the axes along which all ranks have the same boxes */
  /* Widens the box to the elements that a block uses. */
  void (*widen)(const long *size, const long *when, const tw_range *block, tw_range *box);
  /* Of a reduction: what a partial result starts as, and how it joins another. The arguments are those of an MPI_Op. */
  const void *identity;
  void (*combine)(void *from, void *into, int *count, void *type);
} tw_view;
