// Matrices, views and points of the user's own, in templates, namespaces and a header.
#include "grid.hpp"
#include <cmath>
#include <utility>

using mesh::Grid;

namespace physics {
double gravity = 0.25;
constexpr double damping = 0.5;
inline double pull(double mass) { return gravity * mass * damping; }
} // namespace physics

// Whole objects swap, and an odd number of steps leaves them swapped.
template <class T> void relax(Grid<T> &now, Grid<T> &next, int steps)
{
#pragma scop
  for (int t = 0; t < steps; ++t) {
    for (int i = 1; i < now.rows() - 1; ++i)
      for (int j = 1; j < now.columns() - 1; ++j)
        next[i][j] = (now(i - 1, j) + now(i + 1, j) + now(i, j - 1) + now(i, j + 1)) / 4;
    std::swap(now, next);
  }
#pragma endscop
}

// A view whose subscript gives another view.
class Strided {
  struct Line {
    double *first;
    long step;
    double &operator[](long j) const { return first[j * step]; }
  };
  std::vector<double> &values;
  long across, along;

public:
  Strided(std::vector<double> &all, long rows_apart, long columns_apart) : values(all), across(rows_apart), along(columns_apart) {}
  Line operator[](long i) const { return {values.data() + i * across, along}; }
};

static void transpose(Strided to, const Grid<double> &from)
{
#pragma scop
  for (int i = 0; i < from.rows(); ++i)
    for (int j = 0; j < from.columns(); ++j)
      to[j][i] = from(i, j);
#pragma endscop
}

// The template comes before the class that it is used with.
template <class Range, class Function> void map_over(Range &range, const Function &function)
{
#pragma scop
  for (auto &value : range)
    value = function(value);
#pragma endscop
}

struct Square {
  double factor;
  double operator()(double x) const { return factor * x * x; }
};

class Buffer {
  double *values;
  int count;

public:
  explicit Buffer(std::vector<double> &all) : values(all.data()), count(static_cast<int>(all.size())) {}
  double *begin() { return values; }
  double *end() { return values + count; }
};

struct Point {
  double x = 0, y = 0;
  Point() = default;
  Point(double right, double up) : x(right), y(up) {}
  Point operator-(const Point &other) const { return {x - other.x, y - other.y}; }
  Point &operator+=(const Point &other)
  {
    x += other.x;
    y += other.y;
    return *this;
  }
  double length() const { return std::sqrt(x * x + y * y); }
};
static Point operator*(double factor, Point point) { return Point(factor * point.x, factor * point.y); }

class Bodies {
protected:
  std::vector<Point> positions, forces;
  std::unique_ptr<double[]> masses;
};

struct Cluster : Bodies {
  explicit Cluster(std::size_t count)
  {
    masses = std::make_unique<double[]>(count);
    for (std::size_t i = 0; i < count; ++i) {
      const double x = next_value();
      positions.emplace_back(x, next_value());
      masses[i] = next_value();
    }
    forces.resize(count);
  }
  void attract();
  void print() const
  {
    for (const Point &force : forces)
      std::printf("%a %a\n", force.x, force.y);
  }
};

void Cluster::attract()
{
  const double gravity = 3; // not the one that `pull` means
#pragma scop
  for (std::size_t i = 0; i < positions.size(); ++i) {
    Point sum;
    for (std::size_t j = 0; j < positions.size(); ++j) {
      const Point apart = positions[j] - positions[i];
      sum += physics::pull(masses[j]) / (apart.length() + gravity) * apart;
    }
    forces[i] = sum;
  }
#pragma endscop
}

int main()
{
  Grid<double> now(21, 34), next = now;
  Grid<int> whole(13, 9), other = whole;
  relax(now, next, 7);
  relax(whole, other, 4);
  now.raise<2>();
  whole.raise<3>();
  show(now.cells());
  show(next.cells());
  show(whole.cells());

  std::vector<double> turned(21 * 34);
  transpose(Strided(turned, 21, 1), now);
  Buffer buffer(turned);
  map_over(buffer, Square{0.5});
  show(turned);

  Cluster cluster(23);
  cluster.attract();
  cluster.print();
}
