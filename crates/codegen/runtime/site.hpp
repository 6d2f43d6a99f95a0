/* What the tests and calls in front of a region need in C++. No header can come this early. */
template <class TW_X, class TW_Y> struct tilewright_same { static const bool value = false; };
template <class TW_X> struct tilewright_same<TW_X, TW_X> { static const bool value = true; };
template <class TW_X> struct tilewright_bare { typedef TW_X type; };
template <class TW_X> struct tilewright_bare<const TW_X> : tilewright_bare<TW_X> {};
template <class TW_X> struct tilewright_bare<TW_X &> : tilewright_bare<TW_X> {};
/* An enumeration stands for an integer of its size, and a std::complex for C's. */
template <class TW_X, class TW_Y> struct tilewright_is_like {
  static const bool value = tilewright_same<TW_X, TW_Y>::value || ((__is_enum(TW_X) || __is_class(TW_X)) && sizeof(TW_X) == sizeof(TW_Y));
};
#define TILEWRIGHT_HAS_TYPE(line, x, ...)                                                  \
  (tilewright_is_like<typename tilewright_bare<decltype((x))>::type, __VA_ARGS__>::value \
   || tilewright_fall_back(line, "`" #x "` has another type in this build"))
template <class TW_X> inline bool tilewright_are_equal(const TW_X &one, const TW_X &other)
{
  return !__builtin_memcmp(&one, &other, sizeof one);
}
/* The temporaries that these point at live until the call of the region has returned. */
template <class TW_X> inline const TW_X *tilewright_address(const TW_X &value) { return &value; }
template <class TW_X, unsigned long count> inline const TW_X *tilewright_list(const TW_X (&values)[count]) { return values; }
template <class TW_P> inline void tilewright_set(TW_P &pointer, void *value) { pointer = (TW_P)value; }
template <class TW_X> inline void tilewright_swap(TW_X &one, TW_X &other)
{
  TW_X spare(static_cast<TW_X &&>(one));
  one = static_cast<TW_X &&>(other);
  other = static_cast<TW_X &&>(spare);
}
/* Containers that lie so many levels inside another: the size of the first, and tables of pointers to their elements. */
template <int depth> struct tilewright_level {
  typedef tilewright_level<depth - 1> inner;
  template <class TW_C> static unsigned long size(const TW_C &all) { return all.size() ? inner::size(all[0]) : 0; }
  template <class TW_C> static bool has_size(const TW_C &all, unsigned long wanted)
  {
    for (unsigned long at = 0; at < all.size(); at++)
      if (!inner::has_size(all[at], wanted))
        return false;
    return true;
  }
  template <class TW_C> static unsigned long entries(const TW_C &all)
  {
    unsigned long count = all.size();
    for (unsigned long at = 0; at < all.size(); at++)
      count += inner::entries(all[at]);
    return count;
  }
  template <class TW_C> static const void *table(const TW_C &all, const void **&unused)
  {
    const void **const first = unused;
    unused += all.size();
    for (unsigned long at = 0; at < all.size(); at++)
      first[at] = inner::table(all[at], unused);
    return first;
  }
  template <class TW_C> static auto pointer(const TW_C &all) -> decltype(inner::pointer(all[0])) *;
};
template <> struct tilewright_level<0> {
  template <class TW_C> static unsigned long size(const TW_C &row) { return row.size(); }
  template <class TW_C> static bool has_size(const TW_C &row, unsigned long wanted) { return row.size() == wanted; }
  template <class TW_C> static unsigned long entries(const TW_C &) { return 0; }
  template <class TW_C> static const void *table(const TW_C &row, const void **&) { return row.data(); }
  template <class TW_C> static auto pointer(const TW_C &row) -> decltype(row.data());
};
template <int depth, class TW_C> inline bool tilewright_has_even_rows(const TW_C &all)
{
  return tilewright_level<depth>::has_size(all, tilewright_level<depth>::size(all));
}
template <class TW_P> struct tilewright_table {
  TW_P first;
  ~tilewright_table() { __builtin_free((void *)first); }
};
template <int depth, class TW_C>
inline auto tilewright_rows(const TW_C &all) -> tilewright_table<decltype(tilewright_level<depth>::pointer(all))>
{
  const void **unused = (const void **)__builtin_malloc((tilewright_level<depth>::entries(all) + 1) * sizeof(void *));
  if (!unused)
    __builtin_abort();
  return {(decltype(tilewright_level<depth>::pointer(all)))tilewright_level<depth>::table(all, unused)};
}
