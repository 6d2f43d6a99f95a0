/* Arrays in NumPy's .npy files. */
#include "program.h"

/* Reads or writes the arrays that the command line named. `context` is null without MPI. */
TW_FUNCTION void tw_use_files(const void *context, const tw_array *arrays, const tw_file *files, int writing);
