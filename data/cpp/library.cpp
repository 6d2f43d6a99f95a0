// The standard library's containers, algorithms and numbers, and lambdas.
#include "show.hpp"
#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <limits>
#include <numeric>
#include <string>

using namespace std;
using Table = vector<vector<int>>;

static void align(const string &left, const string &right, Table &score)
{
#pragma scop
  for (size_t i = 1; i <= left.size(); ++i)
    for (size_t j = 1; j <= right.length(); ++j)
      score[i][j] = max({score[i - 1][j] - 1, score[i][j - 1] - 1, score[i - 1][j - 1] + (left[i - 1] == right[j - 1] ? 2 : -1)});
#pragma endscop
}

static void normalise(vector<vector<vector<float>>> &block, vector<double> &sums)
{
#pragma scop
  for (size_t i = 0; i < block.size(); ++i)
    for (auto &row : block[i]) {
      const float sum = accumulate(row.begin(), row.end(), 0.0f);
      for (float &value : row)
        value = clamp(sqrt(abs(value - 0.5f)) / sum, 0.01f, 0.1f) + static_cast<float>(pow(value, 2));
      sums[i] += sum + row.back();
    }
#pragma endscop
}

static void transform_slowly(const vector<complex<double>> &signal, vector<complex<double>> &spectrum)
{
  const int n = static_cast<int>(signal.size());
#pragma scop
  for (int k = 0; k < n; ++k) {
    complex<double> sum;
    for (int t = 0; t < n; ++t)
      sum += signal[t] * polar(1.0, -6.28 * k * t / n) + exp(complex<double>(0, t)) / (2.0 - conj(signal[t]));
    spectrum[k] = {sum.real() + norm(sum), abs(sum) * imag(sum)};
  }
#pragma endscop
}

static void diffuse(vector<double> &now, vector<double> &next, int steps, double &least)
{
  static constexpr array<int, 3> offsets{{-1, 0, 1}};
  const int n = static_cast<int>(now.size());
#pragma scop
  for (int t = 0; t < steps; ++t) {
    fill(next.begin(), next.end(), 0.0);
    for (int i = 1; i < n - 1; ++i)
      for (int offset : offsets)
        next[i] += now[i + offset] / 3;
    for (int i = 1; i < n - 1; ++i)
      for (int side : {-1, 1})
        next[i] -= now[i + side] / 8;
    copy(now.begin(), now.begin() + 2, next.begin());
    now.swap(next);
  }
#pragma endscop
#pragma scop
  least = numeric_limits<double>::infinity();
  for (auto it = now.cbegin() + 2; it != now.cend(); ++it)
    least = min(least, *it + 1);
#pragma endscop
}

template <class Body> void for_all(int count, Body body)
{
  for (int i = 0; i < count; ++i)
    body(i);
}

static void with_lambdas(vector<double> &a, const vector<double> &b, int rows, int columns)
{
  const auto at = [columns](int i, int j) { return i * columns + j; };
  const auto half = [](auto value) { return value / 2; };
  double dot = 0;
  const auto mirror = [&](double bias) {
#pragma scop
    for (int i = 0; i < rows; ++i)
      for (int j = 0; j < columns / 2; ++j) {
        swap(a[at(i, j)], a[at(i, columns - 1 - j)]);
        a[at(i, j)] += half(bias) + half(j);
      }
#pragma endscop
  };
  mirror(3);
#pragma scop
  for_all(rows, [&](int i) { for_all(columns, [&a, &b, i, columns](int j) { a[i * columns + j] *= b[j]; }); });
#pragma endscop
#pragma scop
  transform(a.begin(), a.end(), b.begin(), a.begin(), [](double x, const double &y) { return x - y; });
  dot = inner_product(a.data(), a.data() + columns, b.data(), dot);
#pragma endscop
  printf("%a\n", dot);
}

int main()
{
  const string left = "a rose by any other name", right = "would smell as sweet as any rose";
  Table score(left.size() + 1, vector<int>(right.size() + 1));
  align(left, right, score);
  show(score.back());

  vector<vector<vector<float>>> block(5);
  for (auto &plane : block)
    for (int row = 0; row < 6; ++row)
      plane.push_back(filled<float>(11));
  vector<double> sums(5);
  normalise(block, sums);
  show(sums);
  show(block[3][4]);

  vector<complex<double>> signal, spectrum(19);
  for (double value : filled<double>(19))
    signal.emplace_back(value, value < 0.5 ? 0 : 1 - value);
  transform_slowly(signal, spectrum);
  for (const auto &value : spectrum)
    printf("%a %a\n", value.real(), value.imag());

  auto now = filled<double>(50), next = now;
  double least = 0;
  diffuse(now, next, 5, least);
  show(now);
  printf("%a\n", least);

  auto a = filled<double>(9 * 14);
  with_lambdas(a, filled<double>(9 * 14), 9, 14);
  show(a);
}
