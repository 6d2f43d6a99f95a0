// C++20: spans, and a function whose parameter is `auto`.
#include "show.hpp"
#include <algorithm>
#include <span>

static void add_scaled(std::span<double> y, double a, std::span<const double> x)
{
  for (std::size_t j = 0; j < y.size(); ++j)
    y[j] += a * x[j];
}

static void multiply(std::span<double> c, const std::vector<double> &a, const std::vector<double> &b, std::size_t n)
{
#pragma scop
  for (std::size_t i = 0; i < n; ++i) {
    const auto row = c.subspan(i * n, n);
    std::fill(row.begin(), row.end(), 1.0);
    for (std::size_t k = 0; k < n; ++k)
      add_scaled(row, a[i * n + k], {b.data() + k * n, n});
  }
#pragma endscop
}

static void square(auto &values)
{
#pragma scop
  for (auto it = values.begin(); it != values.end(); ++it)
    *it *= *it;
#pragma endscop
}

int main()
{
  const int n = 19;
  auto c = filled<double>(n * n);
  const auto a = filled<double>(n * n);
  multiply(c, a, filled<double>(n * n), n);
  auto whole = filled<int>(40, 100);
  square(c);
  square(whole);
  show(c);
  show(whole);
}
