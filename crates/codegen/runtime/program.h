/* The command line and the output of a program that is made from a kernel file. */
#include "arrays.h"

#define TW_UNSET (-__LONG_MAX__)

/* An array as the command line and .npy files know it. */
typedef struct {
  const char *name;
  char number; /* 'f', 'i', 'u' or 'b' */
  const char *read, *write;
} tw_file;

TW_FUNCTION int tw_begin(int count, char **arguments, const char *const *names, long *size, tw_file *files);
TW_FUNCTION void tw_refuse(const char *reason, const char *detail);
TW_FUNCTION void tw_print_real(double value);
TW_FUNCTION void tw_print_integer(long value);
TW_FUNCTION void tw_print_unsigned(unsigned long value);
TW_FUNCTION unsigned long tw_hash(const tw_array *arrays, int array, const long *subscripts);
TW_FUNCTION void tw_end(int printed, unsigned long checksum);
