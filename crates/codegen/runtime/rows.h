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
