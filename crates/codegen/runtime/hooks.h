/* Arrays stay on their ranks, or on the device, from region to region. Your statements ask for what they touch. */
enum { TILEWRIGHT_MEMBERS = 1, TILEWRIGHT_INTEGERS, TILEWRIGHT_ALL_VALUES, TILEWRIGHT_EVERYTHING };
#define TILEWRIGHT_HOOK static __attribute__((__unused__))
TILEWRIGHT_HOOK __thread int tilewright_has_residents; /* only on the thread that runs your statements */
TILEWRIGHT_HOOK void tilewright_need(int kind);
TILEWRIGHT_HOOK void tilewright_touch(const volatile void *address, unsigned long bytes, int writes);
#define TILEWRIGHT_TOUCH(place, writes)                                      \
  (*__extension__({                                                          \
    __auto_type tilewright_place = &(place);                                 \
    if (tilewright_has_residents)                                            \
      tilewright_touch(tilewright_place, sizeof *tilewright_place, writes);  \
    tilewright_place;                                                        \
  }))
#define TILEWRIGHT_READ(place) TILEWRIGHT_TOUCH(place, 0)
#define TILEWRIGHT_WRITE(place) TILEWRIGHT_TOUCH(place, 1)
/* The arrays come back when the block is left, unless its caller has said that it keeps track of them too. */
TILEWRIGHT_HOOK void tilewright_call_keeper(void);
TILEWRIGHT_HOOK int tilewright_is_kept_by_caller(void);
TILEWRIGHT_HOOK void tilewright_leave(const int *is_kept);
#define TILEWRIGHT_KEEP_ARRAYS \
  const int tilewright_is_kept __attribute__((__cleanup__(tilewright_leave), __unused__)) = tilewright_is_kept_by_caller()
#define TILEWRIGHT_KEEP_ARRAYS_FOR_GOOD (void)0
/* A variable's elements there are dropped when it dies. */
struct tilewright_local {
  unsigned long address, bytes;
};
TILEWRIGHT_HOOK void tilewright_bury(const struct tilewright_local *variable);
#define TILEWRIGHT_LOCAL(name)                                                                                     \
  const struct tilewright_local tilewright_local_##name __attribute__((__cleanup__(tilewright_bury), __unused__)) = { \
      (unsigned long)&name, sizeof name}
TILEWRIGHT_HOOK void tilewright_free(void *memory);
TILEWRIGHT_HOOK void *tilewright_memcpy(void *to, const void *from, unsigned long bytes);
TILEWRIGHT_HOOK void *tilewright_memmove(void *to, const void *from, unsigned long bytes);
TILEWRIGHT_HOOK void *tilewright_memset(void *to, int byte, unsigned long bytes);
TILEWRIGHT_HOOK unsigned long tilewright_fread(void *to, unsigned long size, unsigned long count, void *file);
TILEWRIGHT_HOOK unsigned long tilewright_fwrite(const void *from, unsigned long size, unsigned long count, void *file);
