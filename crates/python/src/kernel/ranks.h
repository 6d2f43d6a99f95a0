
const char *tilewright_vendor(void)
{
#if defined(OPEN_MPI)
  return "Open MPI";
#elif defined(MPICH)
  return "MPICH";
#else
  return "";
#endif
}

/* What the status of a library's function means. */
static const char *const tilewright_refusals[] = {
    0,
    "it does not take these sizes",
    "it was built for another number of ranks",
    "a rank has no memory",
    "MPI refuses the communicator",
};
