/* A vector loop along a row, in pieces. A vector that straddles two cache lines costs twice, and iterations that fill no vector
 * cost as much as many. */
#include "arrays.h"

#if defined(TILEWRIGHT_STRICT) || defined(TILEWRIGHT_NO_SHORTCUTS)
#define TW_LINES_WORTH_ALIGNING(lines) 1
#else
#define TW_LINES_WORTH_ALIGNING(lines) (lines)
#endif

typedef struct {
  long first, last; /* the iterations of this piece */
  long next, end;   /* the first that stores at the start of a line, and the last of the row */
  long line;        /* the iterations that fill a line, or 1 if pieces must not overlap */
} tw_piece;

/* The row up to the end of its first line, if it is long. `address` is where the iteration `first` stores. */
TW_FUNCTION inline tw_piece tw_first_piece(const void *address, long bytes, long first, long last)
{
  const long head = (long)(-(unsigned long)address & 63) / bytes;
  const long next = head && (last - first) * bytes >= 64 * TW_LINES_WORTH_ALIGNING(40) ? first + head : last + 1;
  return (tw_piece){first, next - 1, next, last, 1};
}

/* The same for a loop whose iterations may run twice. Each piece is then whole lines long, and they overlap. */
TW_FUNCTION inline tw_piece tw_first_whole_piece(const void *address, long bytes, long first, long last)
{
  const long line = 64 / bytes, head = (long)(-(unsigned long)address & 63) / bytes, lines = (last - first + 1) / line;
  if (lines < 1)
    return (tw_piece){first, last, last + 1, last, 1};
  if (head && lines >= TW_LINES_WORTH_ALIGNING(12))
    return (tw_piece){first, first + line - 1, first + head, last, line};
  return (tw_piece){first, first + lines * line - 1, first + lines * line, last, line};
}

/* After the last piece comes an empty one. */
TW_FUNCTION inline tw_piece tw_next_piece(tw_piece done)
{
  const long whole = (done.end - done.next + 1) & -done.line;
  if (done.last == done.end)
    return (tw_piece){1, 0, 0, 0, 1};
  if (whole == 0)
    return (tw_piece){done.end - done.line + 1, done.end, 0, done.end, done.line};
  return (tw_piece){done.next, done.next + whole - 1, done.next + whole, done.end, done.line};
}

/* Fills a piece of a row from elements that lie `distance` apart, and asks for the next piece. */
TW_FUNCTION inline void tw_gather_row(void *row, const void *elements, long count, long distance, long bytes)
{
  for (long ahead = 0; ahead < count * bytes; ahead += 64)
    __builtin_prefetch((char *)row + count * bytes + ahead + 63, 1);
#pragma GCC unroll 8
  for (long next = 0; next < count; next++) {
    __builtin_memcpy((char *)row + next * bytes, (const char *)elements + next * distance * bytes, bytes);
    __asm__ volatile(""); /* GCC would build vectors of these on the stack, which takes three times as long */
  }
}
