/* Rank 0 alone opens a file, so the ranks need not share a file system. With MPI the elements pass through
 * it in slabs of a few megabytes, of which each rank gets or gives its part in one message. */
#include "files.h"

#include <stdio.h>
#include <string.h>

typedef struct {
  FILE *file; /* on rank 0 */
  const void *team;
  int array, writing, failed;
} tw_stream;

TW_FUNCTION void tw_move_bytes(tw_stream *stream, void *memory, unsigned long bytes)
{
  if (!stream->failed && bytes)
    stream->failed = (stream->writing ? fwrite(memory, 1, bytes, stream->file) : fread(memory, 1, bytes, stream->file)) != bytes;
}

#ifdef MPI_VERSION
enum { TW_SLAB_BYTES = 4 << 20 };

/* All ranks call it, and all learn what rank 0 found. */
TW_FUNCTION int tw_has_failed(const tw_stream *stream) { return tw_first_failure(stream->team, !stream->failed) >= 0; }

/* Copies the owner's elements in the slab between a buffer and the slab, or without a slab this rank's own storage. */
TW_FUNCTION void tw_copy_part(const tw_stream *stream, const tw_array *slab, const tw_range *box, int owner, char *buffer, int unpacking)
{
  tw_copier copier = {stream->team, &(tw_view){.array = stream->array}, slab, buffer, unpacking};
  tw_walk(stream->team, stream->array, owner, box, tw_copy_run, &copier);
}

/* Moves a rank's part of the slab between rank 0 and that rank. */
TW_FUNCTION void tw_move_part(const tw_stream *stream, const tw_array *slab, int rank)
{
  const tw_team *team = stream->team;
  const int is_copy = !stream->writing && tw_holder(team, stream->array) < 0, owner = is_copy ? -1 : rank;
  const int bytes = slab->bytes * tw_count_owned(team, stream->array, owner, slab->used);
  const int sender = stream->writing ? rank : 0, receiver = stream->writing ? 0 : rank;
  if (!bytes)
    return;
  char *buffer = tw_buffer(bytes);
  if (team->rank == sender)
    tw_copy_part(stream, stream->writing ? NULL : slab, slab->used, owner, buffer, 0);
  if (team->rank != receiver)
    TW_MPI(MPI_Send(buffer, bytes, MPI_BYTE, receiver, TW_FILE_TAG, team->post->all));
  if (team->rank != sender)
    TW_MPI(MPI_Recv(buffer, bytes, MPI_BYTE, sender, TW_FILE_TAG, team->post->all, MPI_STATUS_IGNORE));
  if (team->rank == receiver)
    tw_copy_part(stream, stream->writing ? slab : NULL, slab->used, owner, buffer, 1);
  tw_free_buffer(buffer);
}

/* Moves the elements whose subscripts `slab.used` holds, which lie together in the file. Too many are cut in two. */
TW_FUNCTION void tw_move_elements(tw_stream *stream, tw_array slab)
{
  const tw_team *team = stream->team;
  const long bytes = slab.bytes * tw_count_owned(team, stream->array, -1, slab.used);
  if (bytes > TW_SLAB_BYTES) {
    int d = 0;
    while (tw_length(slab.used[d]) == 1)
      d++;
    const tw_range all = slab.used[d];
    const long middle = all.first + tw_length(all) / 2;
    slab.used[d] = (tw_range){all.first, middle - 1};
    tw_move_elements(stream, slab);
    slab.used[d] = (tw_range){middle, all.last};
    tw_move_elements(stream, slab);
    return;
  }
  if (team->rank != 0) {
    tw_move_part(stream, &slab, team->rank);
    return;
  }
  char *memory = memset(tw_buffer(bytes), 0, bytes);
  tw_lay_out(&slab, slab.used, memory);
  if (!stream->writing)
    tw_move_bytes(stream, memory, bytes);
  for (int rank = 0; rank < team->ranks; rank++)
    tw_move_part(stream, &slab, rank);
  if (stream->writing)
    tw_move_bytes(stream, memory, bytes);
  tw_free_buffer(memory);
}
#else
TW_FUNCTION int tw_has_failed(const tw_stream *stream) { return stream->failed; }

TW_FUNCTION void tw_move_elements(tw_stream *stream, tw_array array)
{
  long bytes = array.bytes;
  for (int d = 0; d < array.rank; d++)
    bytes *= tw_length(array.used[d]);
  tw_move_bytes(stream, array.owned, bytes);
}
#endif

/* The three entries of the array's header, without spaces. */
TW_FUNCTION void tw_describe(const tw_array *array, char number, char entries[3][320])
{
  const char order = array->bytes == 1 ? '|' : __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>';
  sprintf(entries[0], "'descr':'%c%c%ld'", order, number, array->bytes);
  strcpy(entries[1], "'fortran_order':False");
  char *end = entries[2] + sprintf(entries[2], "'shape':(");
  for (int d = 0; d < array->rank; d++)
    end += sprintf(end, "%ld%s", tw_length(array->used[d]), d + 1 < array->rank || d == 0 ? "," : "");
  strcpy(end, ")");
}

TW_FUNCTION void tw_write_header(tw_stream *stream, char entries[3][320])
{
  char header[1088] = "\x93NUMPY\x01";
  const int length = 10 + sprintf(header + 10, "{%s, %s, %s}", entries[0], entries[1], entries[2]), whole = (length + 64) / 64 * 64;
  memset(header + length, ' ', whole - length);
  header[whole - 1] = '\n';
  header[8] = (whole - 10) % 256;
  header[9] = (whole - 10) / 256;
  tw_move_bytes(stream, header, whole);
}

/* Fails unless the file has a header with these entries. */
TW_FUNCTION void tw_read_header(tw_stream *stream, char entries[3][320])
{
  unsigned char start[12] = {0};
  char text[4096] = {0};
  tw_move_bytes(stream, start, 10);
  /* Versions after the first give the header's length in four bytes. */
  tw_move_bytes(stream, start + 10, start[6] == 1 ? 0 : 2);
  const unsigned long length = start[8] + 256 * start[9];
  stream->failed |= memcmp(start, "\x93NUMPY", 6) || length >= sizeof text;
  tw_move_bytes(stream, text, length);
  char *kept = text;
  for (const char *next = text; *next; next++)
    if (*next != ' ')
      *kept++ = *next == '"' ? '\'' : *next;
  *kept = 0;
  stream->failed |= !strstr(text, entries[0]) || !strstr(text, entries[1]) || !strstr(text, entries[2]);
}

TW_FUNCTION void tw_use_files(const void *team, const tw_array *arrays, const tw_file *files, int writing)
{
  for (int a = 0; files[a].name; a++) {
    const char *path = writing ? files[a].write : files[a].read;
    tw_stream stream = {.team = team, .array = a, .writing = writing};
    char entries[3][320], wanted[1200];
    if (!path)
      continue;
    if (tw_rank() == 0)
      stream.failed = !(stream.file = fopen(path, writing ? "wb" : "rb"));
    if (tw_has_failed(&stream))
      tw_refuse("cannot open ", path);
    tw_describe(&arrays[a], files[a].number, entries);
    if (stream.file)
      (writing ? tw_write_header : tw_read_header)(&stream, entries);
    if (!tw_has_failed(&stream))
      tw_move_elements(&stream, arrays[a]);
    if (stream.file)
      stream.failed |= fclose(stream.file) != 0;
    snprintf(wanted, sizeof wanted, "%.100s needs a whole .npy file with %s, %s and %s, unlike ", files[a].name, entries[0],
             entries[1], entries[2]);
    if (tw_has_failed(&stream))
      tw_refuse(writing ? "cannot write all of " : wanted, path);
  }
}
