/* The side of a tile along the loop at this position of its band. TILEWRIGHT_TILE_SIZES=32,32,256 gives the sides
 * from the outermost loop on, and the last one repeats. */
#include "arrays.h"

TW_FUNCTION long tw_tile_side(int position, long otherwise);
