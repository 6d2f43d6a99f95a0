/* Rank 0 alone opens a file, so the ranks need not share a file system. With MPI the elements pass through
 * it in slabs of a few megabytes, of which each rank gets or gives its part in one message. */
#include "files.h"

#include <stdio.h>
#include <string.h>

typedef struct {
  FILE *file; /* on rank 0 */
  const void *context;
  int array, writing, failed;
} tw_stream;

TW_FUNCTION void tw_move_bytes(tw_stream *stream, void *memory, unsigned long bytes)
{
  if (stream->failed || !bytes)
    return;
  if (stream->writing)
    stream->failed = fwrite(memory, 1, bytes, stream->file) != bytes;
  else
    stream->failed = fread(memory, 1, bytes, stream->file) != bytes;
}

#ifdef MPI_VERSION
enum { TW_SLAB_BYTES = 4 << 20 };

/* All ranks call it, and all learn what rank 0 found. */
TW_FUNCTION int tw_has_failed(const tw_stream *stream)
{
  return tw_first_failure(stream->context, !stream->failed) >= 0;
}

/* Moves a rank's part of the slab between the slab, which rank 0 has, and that rank's storage. */
TW_FUNCTION void tw_move_part(const tw_stream *stream, const tw_array *slab, int rank)
{
  const tw_context *context = stream->context;
  const MPI_Comm communicator = context->transport->communicator;
  const int gets_copy = !stream->writing && tw_holder(context, stream->array) == TW_ANY_OWNER;
  const int owner = gets_copy ? TW_ANY_OWNER : rank;
  const int bytes = slab->bytes * tw_count_owned(context, stream->array, owner, slab->used);
  const int sender = stream->writing ? rank : 0;
  const int receiver = stream->writing ? 0 : rank;
  if (!bytes)
    return;
  char *buffer = tw_buffer(bytes);
  tw_copier packer = {context, stream->array, stream->writing ? NULL : slab, buffer, TW_TO_BUFFER, NULL};
  tw_copier unpacker = {context, stream->array, stream->writing ? slab : NULL, buffer, TW_FROM_BUFFER, NULL};
  if (context->rank == sender)
    tw_copy_owned(&packer, owner, slab->used);
  if (context->rank != receiver)
    TW_MPI(MPI_Send(buffer, bytes, MPI_BYTE, receiver, TW_FILE_TAG, communicator));
  if (context->rank != sender)
    TW_MPI(MPI_Recv(buffer, bytes, MPI_BYTE, sender, TW_FILE_TAG, communicator, MPI_STATUS_IGNORE));
  if (context->rank == receiver)
    tw_copy_owned(&unpacker, owner, slab->used);
  tw_free_buffer(buffer);
}

/* Moves the elements whose subscripts `slab.used` holds, which lie together in the file. Too many are cut in two. */
TW_FUNCTION void tw_move_elements(tw_stream *stream, tw_array slab)
{
  const tw_context *context = stream->context;
  const long bytes = slab.bytes * tw_count_owned(context, stream->array, TW_ANY_OWNER, slab.used);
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
  if (context->rank != 0) {
    tw_move_part(stream, &slab, context->rank);
    return;
  }
  char *memory = memset(tw_buffer(bytes), 0, bytes);
  tw_lay_out(&slab, slab.used, memory);
  if (!stream->writing)
    tw_move_bytes(stream, memory, bytes);
  for (int rank = 0; rank < context->ranks; rank++)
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
  const int length = 10 + sprintf(header + 10, "{%s, %s, %s}", entries[0], entries[1], entries[2]);
  /* Spaces and a newline pad it to a multiple of 64 bytes. */
  const int whole = (length + 64) / 64 * 64;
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

TW_FUNCTION void tw_use_files(const void *context, const tw_array *arrays, const tw_file *files, int writing)
{
  for (int a = 0; files[a].name; a++) {
    const char *path = writing ? files[a].write : files[a].read;
    tw_stream stream = {.context = context, .array = a, .writing = writing};
    char entries[3][320], wanted[1200];
    if (!path)
      continue;
    if (tw_rank() == 0) {
      stream.file = fopen(path, writing ? "wb" : "rb");
      stream.failed = !stream.file;
    }
    if (tw_has_failed(&stream))
      tw_refuse("cannot open ", path);
    tw_describe(&arrays[a], files[a].number, entries);
    if (stream.file && writing)
      tw_write_header(&stream, entries);
    else if (stream.file)
      tw_read_header(&stream, entries);
    if (!tw_has_failed(&stream))
      tw_move_elements(&stream, arrays[a]);
    if (stream.file)
      stream.failed |= fclose(stream.file) != 0;
    snprintf(wanted, sizeof wanted, "%.100s needs a whole .npy file with %s, %s and %s, unlike ", files[a].name,
             entries[0], entries[1], entries[2]);
    if (tw_has_failed(&stream))
      tw_refuse(writing ? "cannot write all of " : wanted, path);
  }
}
