/* What the tests and calls in front of a region need in C++. No header can come this early. */
template <class X, class Y> struct tilewright_same { static const bool value = false; };
template <class X> struct tilewright_same<X, X> { static const bool value = true; };
template <class X> struct tilewright_bare { typedef X type; };
template <class X> struct tilewright_bare<const X> : tilewright_bare<X> {};
template <class X> struct tilewright_bare<X &> : tilewright_bare<X> {};
/* An enumeration stands for an integer of its size, and a std::complex for C's. */
template <class X, class Y> struct tilewright_is_like {
  static const bool value = tilewright_same<X, Y>::value || ((__is_enum(X) || __is_class(X)) && sizeof(X) == sizeof(Y));
};
#define TILEWRIGHT_HAS_TYPE(line, x, ...)                                                  \
  (tilewright_is_like<typename tilewright_bare<decltype((x))>::type, __VA_ARGS__>::value \
   || tilewright_fall_back(line, "`" #x "` has another type in this build"))
template <class X> inline bool tilewright_are_equal(const X &one, const X &other)
{
  return !__builtin_memcmp(&one, &other, sizeof one);
}
/* The temporaries that these point at live until the call of the region has returned. */
template <class X> inline const X *tilewright_address(const X &value) { return &value; }
template <class X, unsigned long count> inline const X *tilewright_list(const X (&values)[count]) { return values; }
template <class P> inline void tilewright_set(P &pointer, void *value) { pointer = (P)value; }
template <class X> inline void tilewright_swap(X &one, X &other)
{
  X spare(static_cast<X &&>(one));
  one = static_cast<X &&>(other);
  other = static_cast<X &&>(spare);
}
/* Containers that lie so many levels inside another: the size of the first, and tables of pointers to their elements. */
template <int depth> struct tilewright_level {
  typedef tilewright_level<depth - 1> inner;
  template <class C> static unsigned long size(const C &all) { return all.size() ? inner::size(all[0]) : 0; }
  template <class C> static bool has_size(const C &all, unsigned long wanted)
  {
    for (unsigned long at = 0; at < all.size(); at++)
      if (!inner::has_size(all[at], wanted))
        return false;
    return true;
  }
  template <class C> static unsigned long entries(const C &all)
  {
    unsigned long count = all.size();
    for (unsigned long at = 0; at < all.size(); at++)
      count += inner::entries(all[at]);
    return count;
  }
  template <class C> static const void *table(const C &all, const void **&unused)
  {
    const void **const first = unused;
    unused += all.size();
    for (unsigned long at = 0; at < all.size(); at++)
      first[at] = inner::table(all[at], unused);
    return first;
  }
  template <class C> static auto pointer(const C &all) -> decltype(inner::pointer(all[0])) *;
};
template <> struct tilewright_level<0> {
  template <class C> static unsigned long size(const C &row) { return row.size(); }
  template <class C> static bool has_size(const C &row, unsigned long wanted) { return row.size() == wanted; }
  template <class C> static unsigned long entries(const C &) { return 0; }
  template <class C> static const void *table(const C &row, const void **&) { return row.data(); }
  template <class C> static auto pointer(const C &row) -> decltype(row.data());
};
template <int depth, class C> inline bool tilewright_has_even_rows(const C &all)
{
  return tilewright_level<depth>::has_size(all, tilewright_level<depth>::size(all));
}
template <class P> struct tilewright_table {
  P first;
  ~tilewright_table() { __builtin_free((void *)first); }
};
template <int depth, class C>
inline auto tilewright_rows(const C &all) -> tilewright_table<decltype(tilewright_level<depth>::pointer(all))>
{
  const void **unused = (const void **)__builtin_malloc((tilewright_level<depth>::entries(all) + 1) * sizeof(void *));
  if (!unused)
    __builtin_abort();
  return {(decltype(tilewright_level<depth>::pointer(all)))tilewright_level<depth>::table(all, unused)};
}
