/* Memory that knows its bounds and its history, and the report of a failure.
 *
 * All of the heap is one arena, with a gap after each block and a history for each 8 bytes. The iterations of a
 * concurrent loop run one after another, each at a time of its own. An access races with an earlier one if that was
 * made by another iteration of a loop that is still open, and one of the two writes. */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

enum { TW_CHECK_WRONG = 1, TW_CHECK_IMPOSSIBLE = 3 };

/* The processes of all ranks, in memory that they share. */
static pid_t *tw_check_processes;
static int tw_check_rank;
/* The statement that is running, if one is. */
static const char *tw_check_running;

__attribute__((noreturn, format(printf, 2, 3))) static void tw_check_stop(int status, const char *format, ...)
{
  va_list arguments;
  va_start(arguments, format);
  if (tw_check_now->ranks > 1 && status == TW_CHECK_WRONG)
    printf("on rank %d ", tw_check_rank);
  vprintf(format, arguments);
  printf("\n");
  fflush(stdout);
  for (int rank = 0; tw_check_processes && rank < tw_check_now->ranks; rank++)
    if (rank != tw_check_rank && tw_check_processes[rank])
      kill(tw_check_processes[rank], SIGKILL);
  _exit(status);
}

#define TW_CHECK_FAIL(...) tw_check_stop(TW_CHECK_WRONG, __VA_ARGS__)

/* Only the pages that are touched take up memory. */
static void *tw_check_map(unsigned long bytes, int sharing)
{
  void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED)
    tw_check_stop(TW_CHECK_IMPOSSIBLE, "there is too little memory");
  return memory;
}

enum { TW_CHECK_ARENA = 1 << 29, TW_CHECK_MARGIN = 1 << 20, TW_CHECK_GAP = 256 };
enum { TW_CHECK_FREE, TW_CHECK_SHARED, TW_CHECK_OF_ONE_THREAD };

static char *tw_check_arena;
static tw_check_history *tw_check_histories;
static unsigned long tw_check_top = TW_CHECK_MARGIN;

static unsigned long tw_check_room(unsigned long bytes) { return (bytes + 63) / 64 * 64 + TW_CHECK_GAP; }

static void tw_check_set_state(const char *block, unsigned long bytes, unsigned state)
{
  tw_check_history *history = tw_check_histories + (block - tw_check_arena) / 8;
  for (unsigned long word = 0; word < (bytes + 7) / 8; word++)
    history[word] = (tw_check_history){.state = state};
}

/* The size of a block lies in the gap before it. */
static void *tw_check_allocate(unsigned long bytes, int byte, const char *caller)
{
  if (!tw_check_arena) {
    tw_check_arena = tw_check_map(TW_CHECK_ARENA, MAP_PRIVATE);
    tw_check_histories = tw_check_map(TW_CHECK_ARENA / 8 * sizeof *tw_check_histories, MAP_PRIVATE);
  }
  if (bytes > TW_CHECK_ARENA || tw_check_top + tw_check_room(bytes) > TW_CHECK_ARENA - TW_CHECK_MARGIN)
    TW_CHECK_FAIL("the code allocates over %d MiB", TW_CHECK_ARENA >> 20);
  char *block = tw_check_arena + tw_check_top;
  tw_check_top += tw_check_room(bytes);
  ((unsigned long *)block)[-1] = bytes;
  /* Each real thread has scratch buffers of its own, where the simulated ones share theirs. */
  tw_check_set_state(block, bytes, strcmp(caller, "tw_scratch") ? TW_CHECK_SHARED : TW_CHECK_OF_ONE_THREAD);
  return memset(block, byte, bytes);
}

static void tw_check_free(void *memory)
{
  char *block = memory;
  if (!block)
    return;
  const unsigned long bytes = ((unsigned long *)block)[-1];
  tw_check_set_state(block, bytes, TW_CHECK_FREE);
  if (block + tw_check_room(bytes) == tw_check_arena + tw_check_top)
    tw_check_top -= tw_check_room(bytes);
}

static void *tw_check_resize(void *old, unsigned long bytes)
{
  void *block = tw_check_allocate(bytes, TW_CHECK_POISON, "");
  if (old) {
    const unsigned long old_bytes = ((unsigned long *)old)[-1];
    memcpy(block, old, old_bytes < bytes ? old_bytes : bytes);
    tw_check_free(old);
  }
  return block;
}

/* An open concurrent loop: threads around lanes, or a GPU's blocks around their threads. Its earlier iterations ran
 * from `start` until before `current`. */
static struct {
  const char *actors;
  unsigned start, current;
} tw_check_loops[2];

static int tw_check_depth;
static unsigned tw_check_clock = 1;

static void tw_check_open(const char *actors)
{
  if (tw_check_depth == 2)
    TW_CHECK_FAIL("%s start inside %s", actors, tw_check_loops[1].actors);
  tw_check_loops[tw_check_depth].actors = actors;
  tw_check_loops[tw_check_depth].start = tw_check_loops[tw_check_depth].current = ++tw_check_clock;
  tw_check_depth++;
}

static void tw_check_next(void) { tw_check_loops[tw_check_depth - 1].current = ++tw_check_clock; }

static void tw_check_close(void) { tw_check_depth--; }

static void tw_check_record(tw_check_history *history, int is_write)
{
  for (int level = 0; level < tw_check_depth; level++) {
    const unsigned start = tw_check_loops[level].start, current = tw_check_loops[level].current;
    const int was_written = start <= history->written && history->written < current;
    const int was_read = start <= history->read[level] && history->read[level] < current;
    if (was_written || (was_read && is_write))
      TW_CHECK_FAIL("two %s race: %s %s what another has %s", tw_check_loops[level].actors,
                    tw_check_running ? tw_check_running : "one", is_write ? "writes" : "reads",
                    was_written ? "written" : "read");
    if (!is_write && history->read[level] < start)
      history->read[level] = tw_check_clock;
  }
  if (is_write)
    history->written = tw_check_clock;
}

/* Places outside the arena are on a stack, and belong to one thread. */
static void *tw_check_access(const void *place, unsigned long bytes, int is_write)
{
  const unsigned long offset = (const char *)place - tw_check_arena;
  for (unsigned long word = offset / 8; offset < TW_CHECK_ARENA && bytes && word < (offset + bytes + 7) / 8; word++) {
    tw_check_history *history = &tw_check_histories[word];
    if (history->state == TW_CHECK_FREE)
      TW_CHECK_FAIL("%s %s outside the memory that was allocated", tw_check_running ? tw_check_running : "a copy",
                    is_write ? "writes" : "reads");
    if (history->state == TW_CHECK_SHARED && tw_check_depth)
      tw_check_record(history, is_write);
  }
  return (void *)place;
}

static void *tw_check_variable(const void *variable, tw_check_history *history, int is_write)
{
  tw_check_record(history, is_write);
  return (void *)variable;
}

static void *tw_check_copy(void *to, const void *from, unsigned long bytes)
{
  tw_check_access(from, bytes, 0);
  return memmove(tw_check_access(to, bytes, 1), from, bytes);
}

static void *tw_check_fill(void *to, int byte, unsigned long bytes)
{
  return memset(tw_check_access(to, bytes, 1), byte, bytes);
}

/* From here on the run-time gets these in place of the C library's. */
#define malloc(bytes) tw_check_allocate(bytes, TW_CHECK_POISON, __func__)
#define calloc(count, bytes) tw_check_allocate((count) * (bytes), 0, __func__)
#define realloc tw_check_resize
#define free tw_check_free
#undef memcpy
#define memcpy tw_check_copy
