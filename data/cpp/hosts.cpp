// Code that must stay as it is, beside loops that need not. Each region prints what shows a wrong guess.
#include "show.hpp"
#include <algorithm>
#include <stdexcept>
#include <string>

struct Filter {
  virtual ~Filter() = default;
  virtual double operator()(double x) const { return x; }
};
struct Doubler : Filter {
  double operator()(double x) const override { return 2 * x; }
};

static int endings = 0;
struct Counted {
  ~Counted() { ++endings; }
};

static void steps(std::vector<double> &u, const Filter &filter, std::vector<double> &history)
{
  const int n = static_cast<int>(u.size());
#pragma scop
  for (int t = 0; t < 6; ++t) {
    const Counted counted;
    std::vector<double> old = u;
    for (int i = 1; i < n; ++i)
      u[i] = old[i - 1] + 0.5 * old[i];
    for (int i = 0; i < n; ++i)
      u[i] = filter(u[i]);
    history.push_back(u.at(7));
    if (t == 4)
      throw std::runtime_error(std::to_string(endings));
  }
#pragma endscop
}

// These two fall back at run time: for one vector under two names, and for rows of different sizes.
static void shift(std::vector<double> &to, const std::vector<double> &from, const double &gain)
{
#pragma scop
  for (std::size_t i = 1; i < to.size(); ++i)
    to[i] = gain * from[i - 1];
#pragma endscop
}

static void bump(std::vector<std::vector<double>> &rows)
{
#pragma scop
  for (auto &row : rows)
    for (std::size_t j = 0; j < row.size(); ++j)
      row[j] += static_cast<double>(j);
#pragma endscop
}

// The two differ in size, so a swap moves more than their pointers.
static void alternate(std::vector<double> &one, std::vector<double> &other)
{
#pragma scop
  for (int t = 0; t < 3; ++t) {
    for (double &value : one)
      value += t;
    std::swap(one, other);
  }
#pragma endscop
}

// The counter is read afterwards, through a reference and through a lambda.
static void count(std::vector<double> &u)
{
  std::size_t i = 0;
  double last = 0;
  const std::size_t &alias = i;
  const auto report = [&] { std::printf("%zu %a\n", alias, last); };
#pragma scop
  for (i = 0; i < u.size(); ++i) {
    last = u[i];
    u[i] = last * last;
  }
#pragma endscop
  report();
}

// A type that the template cannot name runs as written, beside one that is compiled.
template <class T> void twice(std::vector<T> &values)
{
#pragma scop
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] += values[i];
#pragma endscop
}

int main()
{
  auto u = filled<double>(40), v = filled<double>(25);
  std::vector<double> history;
  try {
    steps(u, Doubler(), history);
  } catch (const std::runtime_error &error) {
    std::printf("%s %d\n", error.what(), endings);
  }
  show(history);
  shift(u, u, 0.5);
  shift(v, u, v[3]);
  std::vector<std::vector<double>> ragged = {filled<double>(3), {}, filled<double>(9)};
  bump(ragged);
  show(ragged[0]);
  show(ragged[2]);
  alternate(u, v);
  count(u);
  std::vector<std::string> words = {"no", "so"};
  twice(words);
  twice(v);
  std::puts(words[1].c_str());
  show(u);
  show(v);
}
