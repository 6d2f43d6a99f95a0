/* What the harness knows of the program. The tables of these types follow. */

typedef struct {
  const char *name;
  int rank, pointers;
  int first_dimension; /* among those of all arrays, in a case's boxes */
  int has_values;      /* before the region */
  int is_written, is_result;
  int is_dense; /* whether neighbours along the last dimension are neighbours in memory */
} tw_check_array;

typedef struct {
  const char *name;
  int accesses;
  const int *arrays; /* that each access names */
} tw_check_statement;

/* The generated code asks this whether a size is worth threads or packing. Every size is worth the code itself. */
#undef TW_PAYS
#define TW_PAYS(at_real_sizes, what) (tw_check_now->is_large || !__builtin_strcmp(what, "generated loops"))
