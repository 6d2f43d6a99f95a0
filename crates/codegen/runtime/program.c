/* Arguments, checksums and printing. With MPI, only rank 0 speaks. */
#include "program.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef MPI_VERSION
TW_FUNCTION int tw_rank(void) { return 0; }
TW_FUNCTION void tw_finish(void) {}
#endif

TW_FUNCTION void tw_refuse(const char *reason, const char *detail)
{
  if (tw_rank() == 0)
    fprintf(stderr, "tilewright: %s%s\n", reason, detail);
  tw_finish();
  exit(1);
}

TW_FUNCTION int tw_read_size(const char *argument, const char *const *names, long *size)
{
  for (; *names; names++, size++) {
    const size_t length = strlen(*names);
    char *end;
    if (strncmp(argument, *names, length) != 0 || argument[length] != '=')
      continue;
    *size = strtol(argument + length + 1, &end, 10);
    return end > argument + length + 1 && !*end && *size > -(1L << 48) && *size < 1L << 48;
  }
  return 0;
}

/* Notes the path of an argument such as A=a.npy. */
TW_FUNCTION void tw_read_path(const char *argument, int writing, tw_file *files)
{
  for (; argument && files->name; files++)
    if (strncmp(argument, files->name, strlen(files->name)) == 0 && argument[strlen(files->name)] == '=') {
      *(writing ? &files->write : &files->read) = argument + strlen(files->name) + 1;
      return;
    }
  tw_refuse("--read and --write take ARRAY=FILE for one of the kernel's arrays, not ", argument ? argument : "nothing");
}

/* Reads arguments such as N=37. Returns whether the arrays are to be printed. */
TW_FUNCTION int tw_begin(int count, char **arguments, const char *const *names, long *size, tw_file *files)
{
  int print = 0;
#ifdef MPI_VERSION
  int provided;
  TW_MPI(MPI_Init_thread(&count, &arguments, MPI_THREAD_FUNNELED, &provided));
  tw_share_processors(MPI_COMM_WORLD);
  tw_start_record(MPI_COMM_WORLD);
#endif
  for (int next = 1; next < count; next++)
    if (strcmp(arguments[next], "--print") == 0)
      print = 1;
    else if (strcmp(arguments[next], "--read") == 0)
      tw_read_path(arguments[++next], 0, files);
    else if (strcmp(arguments[next], "--write") == 0)
      tw_read_path(arguments[++next], 1, files);
    else if (!tw_read_size(arguments[next], names, size))
      tw_refuse("an argument is --print, --read, --write or SIZE=INTEGER for one of the kernel's sizes, not ",
                arguments[next]);
  for (; *names; names++, size++)
    if (*size == TW_UNSET)
      tw_refuse("pass SIZE=INTEGER for the size ", *names);
  return print;
}

TW_FUNCTION void tw_print_real(double value) { printf("%.17g\n", value); }
TW_FUNCTION void tw_print_integer(long value) { printf("%ld\n", value); }
TW_FUNCTION void tw_print_unsigned(unsigned long value) { printf("%lu\n", value); }

TW_FUNCTION unsigned long tw_mix(unsigned long state, unsigned long more)
{
  state = (state ^ more) * 0x9e3779b97f4a7c15UL + 1;
  return state ^ state >> 29;
}

/* The checksum is the sum of these, so it does not depend on who adds which. */
TW_FUNCTION unsigned long tw_hash(const tw_array *arrays, int array, const long *subscripts)
{
  unsigned long state = array + 1, bits = 0;
  for (int d = 0; d < arrays[array].rank; d++)
    state = tw_mix(state, subscripts[d]);
  memcpy(&bits, tw_address(&arrays[array], subscripts), arrays[array].bytes);
  return tw_mix(tw_mix(state, bits), 0);
}

TW_FUNCTION void tw_end(int printed, unsigned long checksum)
{
#ifdef MPI_VERSION
  TW_MPI(MPI_Allreduce(MPI_IN_PLACE, &checksum, 1, MPI_UNSIGNED_LONG, MPI_SUM, MPI_COMM_WORLD));
#endif
  if (!printed && tw_rank() == 0)
    printf("checksum %016lx\n", checksum);
  tw_finish();
}
