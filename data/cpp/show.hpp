// Input and output for the C++ programs.
#pragma once
#include <cstdio>
#include <vector>

inline double next_value()
{
  static unsigned long long state = 1;
  state = state * 6364136223846793005ULL + 1442695040888963407ULL;
  return static_cast<double>(state >> 40) / 16777216.0;
}

template <class T> std::vector<T> filled(int count, double scale = 1)
{
  std::vector<T> values;
  while (count-- > 0)
    values.push_back(static_cast<T>(scale * next_value()));
  return values;
}

template <class Range> void show(const Range &values)
{
  for (const auto &value : values)
    std::printf("%a\n", static_cast<double>(value));
}
