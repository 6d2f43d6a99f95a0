
/* How Python calls this file. All names have our prefix, since the user's macros are in force. */
typedef struct {
  void *tilewright_address;
  long tilewright_integer;
  double tilewright_real, tilewright_imaginary;
} tilewright_slot;

#define TILEWRIGHT_EXPORTED __attribute__((__visibility__("default")))

/* Takes a slot for each parameter. Returns null, or else why nothing was done. */
TILEWRIGHT_EXPORTED const char *tilewright_call(const tilewright_slot *, tilewright_slot *, int, int);
/* For ranks: counts this rank's subscripts along a dimension of a parameter, and lists them. */
TILEWRIGHT_EXPORTED long tilewright_owned(const tilewright_slot *, int, int, int, long *);
/* For ranks: the family of the MPI library. */
TILEWRIGHT_EXPORTED const char *tilewright_vendor(void);

/* A child of fork has none of its parent's threads, and OpenMP would wait for them for ever. */
static void tilewright_limit_threads(int tilewright_has_one_thread)
{
#ifdef _OPENMP
  extern void omp_set_num_threads(int);
  if (tilewright_has_one_thread)
    omp_set_num_threads(1);
#endif
}
