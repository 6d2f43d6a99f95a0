/* Boxes of remote elements, which a rank has in a buffer for one execution of a phase. */
#include "team.h"

enum { TW_STAGED, TW_HALO, TW_MOVED, TW_SUM, TW_PRODUCT, TW_MIN, TW_MAX, TW_AND, TW_OR, TW_XOR };

typedef struct {
  int array, kind;
  int shared; /* a mask of the axes along which all ranks have the same boxes */
  /* Widens the box to the elements that a block uses. */
  void (*widen)(const long *size, const long *when, const tw_range *block, tw_range *box);
  const void *identity; /* of a reduction */
  char number;          /* 'f', 'i' or 'u' */
} tw_view;
