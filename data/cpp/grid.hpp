// A class template in a header, with private members and a region of its own.
#pragma once
#include "show.hpp"
#include <memory>

namespace mesh {
template <class T> class Grid {
public:
  Grid(int rows, int columns) : rows_(rows), columns_(columns), cells_(filled<T>(rows * columns, 100)) {}
  T &operator()(int i, int j) { return cells_[index(i, j)]; }
  const T &operator()(int i, int j) const { return cells_[index(i, j)]; }
  T *operator[](int i) { return &cells_[index(i, 0)]; }
  int rows() const { return rows_; }
  int columns() const { return columns_; }
  const std::vector<T> &cells() const { return cells_; }

  template <int Power> void raise()
  {
#pragma scop
    for (T &cell : cells_) {
      if constexpr (Power == 2)
        cell *= cell;
      else
        cell = cell * Power + 1;
    }
#pragma endscop
  }

private:
  std::size_t index(int i, int j) const { return static_cast<std::size_t>(i * columns_ + j); }
  int rows_, columns_;
  std::vector<T> cells_;
};
} // namespace mesh
