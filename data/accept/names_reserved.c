/* Names that isl, MPI, the C library, GPU dialects and the run-time use themselves. */
int printf(const char *, ...);

#define bytes 3
#define rank(x) ((x) + 1)
enum { MPI_SUM = 2 };
typedef double tw_array;
static double div = 0.5, stdin_[4], random[40];
static int MPI_Comm = 37;

static double tw_min(double a, double b) { return a < b ? a : b; }
static double MPI_Wait(double a) { return a + 1; }

static void kernel(int mod, int Floor, tw_array tw_size[mod][Floor], double __global[mod], double threadIdx)
{
#pragma scop
  for (int exists = 1; exists < mod; exists++)
    for (int and = 0; and < Floor; and++) {
      double tw_done = tw_min(tw_size[exists - 1][and], threadIdx), new = rank(and);
      for (int exists = 0; exists < MPI_SUM; exists++)
        new += exists * bytes;
      tw_size[exists][and] = MPI_Wait(tw_done * div) + new + __global[exists];
    }
  for (int S0 = 0; S0 < MPI_Comm; S0++)
    random[S0] += tw_size[mod - 1][S0 % 4] + stdin_[S0 % 4];
#pragma endscop
}

int main(void)
{
  static double A[19][11], g[19] = {1, 2, 3, 4};
  kernel(19, 11, A, g, 7.5);
  for (int i = 0; i < 19; i++)
    printf("%a %a\n", A[i][i % 11], random[2 * i]);
  return 0;
}
