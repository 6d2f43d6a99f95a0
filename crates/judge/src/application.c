/* A random application. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIDE = 40 };
#define AT(row, column) ((row) * side + (column))

typedef struct {
  double x, y;
} Pair;

typedef struct {
  int rows, columns;
  double rate, *cells;
} Field;

static double first[SIDE * SIDE], second[SIDE * SIDE], third[SIDE * SIDE], line[SIDE * SIDE];
static Pair pairs[SIDE];
static double gain = 0.5;
static int calls;
int side = SIDE, width = 4;
static const int down[4] = {-1, 0, 1, 0}, right[4] = {0, 1, 0, -1};

static int at(int row, int column, int length) { return row * length + column; }
static double peek(const double *cells, int row, int column) { return cells[AT(row, column)]; }
static Pair swapped(Pair pair) { return (Pair){pair.y, gain * pair.x}; }

static Pair halved(Pair pair)
{
  pair.x /= 2;
  return pair;
}

static void split(double value, double *low, double *high)
{
  *low = 0.25 * value;
  *high = value - *low;
}

static double clamped(const double *value, double most)
{
  if (*value > most)
    return most;
  if (*value < 0.1) {
    most = *value + 0.1;
    return most;
  }
  return *value;
}

static double row_sum(int count, const double *row, const double *weights)
{
  double sum = 0;
  for (int k = 0; k < count; k++)
    sum += weights != NULL ? weights[k] * row[k] : row[k];
  return sum / (count + 1);
}

static void copy_row(int count, double *to, const double *from)
{
  for (int k = count; k > 0; k--)
    *to++ = 0.9 * *from++;
}

static void fill_row(int count, double *to, double value)
{
  for (int k = 0; k < count; k++, to++)
    *to = value;
}

static void scale_row(int count, double *to, const double *from)
{
  if (count < 3)
    return;
  for (int k = 1; k <= count; k++) {
    *to = 0.5 * (*to + *from);
    to++;
    from += 1;
  }
}

static void exchange(double **one, double **other)
{
  double *held = *one;
  *one = *other;
  *other = held;
}

static void relax(int rows, int length, double from[][length], double to[][length])
{
  for (int i = 1; i < rows; i++)
    for (int j = 1; j < length - 1; j++)
      to[i][j] = 0.3 * (from[i - 1][j] + from[i][j - 1] + from[i][j + 1]);
}

FUNCTIONS
static void simulate(int steps, int n, int m, double *u, double *v, double *w, const double *weights)
{
  Field whole = {n, m, 0.125, w}, *field = &whole;
  double s = 0.25, t = 0.75;
  int next = 1, step = 0;
  double *spare __attribute__((unused));
#pragma scop
REGION
#pragma endscop
  printf("%a %a %d %d %d %d %d\n", s, t, next, calls, field->rows, step, steps);
  printf("%a %a %a %a\n", u[SIDE + 1], v[SIDE + 1], w[SIDE + 1], field->cells[SIDE + 1]);
}

static void show(const void *array, size_t bytes)
{
  unsigned long hash = 0;
  for (size_t byte = 0; byte < bytes; byte++)
    hash = hash * 1000003 + ((const unsigned char *)array)[byte];
  printf("%lx\n", hash);
}

int main(void)
{
  static double weights[SIDE];
  for (int cell = 0; cell < SIDE * SIDE; cell++) {
    first[cell] = cell * 7 % 37 / 37.0;
    second[cell] = cell * 11 % 41 / 41.0;
    third[cell] = cell * 3 % 43 / 43.0;
    weights[cell % SIDE] = pairs[cell % SIDE].x = cell * 29 % 31 / 31.0;
  }
CALLS
  show(first, sizeof first);
  show(second, sizeof second);
  show(third, sizeof third);
  show(line, sizeof line);
  show(pairs, sizeof pairs);
  return 0;
}
