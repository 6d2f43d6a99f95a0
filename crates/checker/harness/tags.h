/* Tags, and what the instrumented code calls. It includes no header, whose names could clash with the user's.
 *
 * A tag stands for a value by a hash of how it was computed. A small integer is its own tag, so that conditions
 * on loop counters come out as they do in the real program. */

typedef unsigned long tw_tag;

/* What memory holds before anything is written to it. */
#define TW_CHECK_POISON 0xa5
#define TW_CHECK_UNWRITTEN 0xa5a5a5a5a5a5a5a5UL
/* What an update that may be reordered sees in place of its accumulator. */
#define TW_CHECK_ACCUMULATOR 0x5eed5eed5eed5eedUL

enum {
  TW_CHECK_ADD, TW_CHECK_SUBTRACT, TW_CHECK_MULTIPLY, TW_CHECK_DIVIDE, TW_CHECK_REMAINDER, TW_CHECK_SHIFT_LEFT,
  TW_CHECK_SHIFT_RIGHT, TW_CHECK_LESS, TW_CHECK_GREATER, TW_CHECK_LESS_OR_EQUAL, TW_CHECK_GREATER_OR_EQUAL,
  TW_CHECK_EQUAL, TW_CHECK_NOT_EQUAL, TW_CHECK_BIT_AND, TW_CHECK_BIT_XOR, TW_CHECK_BIT_OR, TW_CHECK_ABSOLUTE,
  TW_CHECK_CALL
};

/* The finaliser of SplitMix64, on a pair. */
static tw_tag tw_check_mix(tw_tag first, tw_tag second)
{
  tw_tag mixed = first * 0x9e3779b97f4a7c15UL + second + 0x632be59bd9b4e019UL;
  mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9UL;
  mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebUL;
  return mixed ^ mixed >> 31;
}

static int tw_check_is_number(tw_tag tag) { return (long)tag == (int)tag; }

/* A condition on data holds for about half of all tags. */
static int tw_check_holds(tw_tag tag) { return tw_check_is_number(tag) ? tag != 0 : tag >> 17 & 1; }

/* No law of arithmetic holds for tags, so a sum in another order is another tag. */
static tw_tag tw_check_apply(int operation, tw_tag left, tw_tag right)
{
  const long a = left, b = right;
  if (tw_check_is_number(left) && tw_check_is_number(right))
    switch (operation) {
    case TW_CHECK_ADD: return a + b;
    case TW_CHECK_SUBTRACT: return a - b;
    case TW_CHECK_MULTIPLY: return a * b;
    case TW_CHECK_DIVIDE: return b ? a / b : 0;
    case TW_CHECK_REMAINDER: return b ? a % b : 0;
    case TW_CHECK_SHIFT_LEFT: return left << (b & 31);
    case TW_CHECK_SHIFT_RIGHT: return a >> (b & 31);
    case TW_CHECK_LESS: return a < b;
    case TW_CHECK_GREATER: return a > b;
    case TW_CHECK_LESS_OR_EQUAL: return a <= b;
    case TW_CHECK_GREATER_OR_EQUAL: return a >= b;
    case TW_CHECK_EQUAL: return a == b;
    case TW_CHECK_NOT_EQUAL: return a != b;
    case TW_CHECK_BIT_AND: return a & b;
    case TW_CHECK_BIT_XOR: return a ^ b;
    case TW_CHECK_BIT_OR: return a | b;
    case TW_CHECK_ABSOLUTE: return b < 0 ? -b : b;
    }
  return tw_check_mix(tw_check_mix(operation, left), right);
}

/* The accumulator after an update that may be reordered. Such updates add up, so their order does not show, and
 * partial results start as 0 and are joined by adding. */
static tw_tag tw_check_accumulate(tw_tag total, tw_tag update)
{
  return update == TW_CHECK_ACCUMULATOR ? total : total + tw_check_mix(0, update);
}

/* One size of the program, and how it runs. */
typedef struct {
  int ranks;
  int is_large; /* whether the code takes its ways for large sizes: threads, packing, a block for each tile */
  const long *sizes;
  const long *boxes; /* the first and last subscript of each dimension of each array */
} tw_check_case;

static const tw_check_case *tw_check_now;

/* judge.c */
static void tw_check_begin(int statement);
static tw_tag tw_check_note(int access, tw_tag tag);
static void tw_check_end(void);
static void tw_check_two_accumulators(void);
static void tw_check_at(int rank, const long *coordinates);
static tw_tag *tw_check_original(int array, const long *subscripts);
static long tw_check_subscript(int array, int dimension, tw_tag tag);

/* memory.c. When an element or a variable was last written, and first read in each open concurrent loop. */
typedef struct {
  unsigned written, read[2], state;
} tw_check_history;

static void *tw_check_access(const void *place, unsigned long bytes, int is_write);
static void *tw_check_variable(const void *variable, tw_check_history *history, int is_write);
static void *tw_check_copy(void *to, const void *from, unsigned long bytes);
static void *tw_check_fill(void *to, int byte, unsigned long bytes);
static void tw_check_open(const char *actors);
static void tw_check_next(void);
static void tw_check_close(void);

#define TW_CHECK_MEMORY(place, is_write) (*(__typeof__(&(place)))tw_check_access(&(place), sizeof(place), is_write))
#define TW_CHECK_VARIABLE(variable, history, is_write) (*(tw_tag *)tw_check_variable(&(variable), &(history), is_write))
#define __builtin_memcpy tw_check_copy
#define __builtin_memset tw_check_fill

/* device.c */
typedef struct {
  void (*start)(void **arguments);
  int has_barriers;
} tw_check_kernel;

static long tw_check_thread[3], tw_check_block[3], tw_check_blocks[3];
static void tw_check_barrier(void);
static void *tw_check_shared(int number, unsigned long bytes);

typedef long tw_index;

#define TILEWRIGHT_WIDE_INDICES
#define tw_anew(a) (a)
#define tw_quotient(a, b, inverse) ((a) / (b))
#define tw_remainder(a, b, inverse) ((a) % (b))
#define TW_DRIVER static
#define TW_THREAD_X ((int)tw_check_thread[0])
#define TW_THREAD_Y ((int)tw_check_thread[1])
#define TW_THREAD_Z ((int)tw_check_thread[2])
#define TW_BLOCK_X tw_check_block[0]
#define TW_BLOCK_Y tw_check_block[1]
#define TW_BLOCK_Z tw_check_block[2]
#define TW_BLOCKS_X tw_check_blocks[0]
#define TW_BLOCKS_Y tw_check_blocks[1]
#define TW_BLOCKS_Z tw_check_blocks[2]

/* The run-time's own settings. A fallback to the original loops is a failure, and a tag is wider than a float. */
#define TILEWRIGHT_STRICT
#define TILEWRIGHT_GRID_LIMIT (tw_check_now->is_large ? 65535 : 2)
#define TW_TILE_ROW_BYTES 512

static int tilewright_fall_back(int line, const char *reason);
