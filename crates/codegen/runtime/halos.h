/* With deep halos, the core of a block runs while the halos are on their way. They have a depth along each axis. */
#include "phases.h"

TW_FUNCTION void tw_compute_core(const tw_execution *now, const long *depths);
TW_FUNCTION void tw_compute_around_core(const tw_execution *now, const long *depths);
