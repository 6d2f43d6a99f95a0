/* With MPI each rank reads and writes its own elements through MPI-IO. */
#include "files.h"

#include <stdio.h>
#include <string.h>

/* Neighbours in both the file and memory, which wait to move together. */
typedef struct {
#ifdef MPI_VERSION
  MPI_File file;
#else
  FILE *file;
#endif
  const void *team;
  int array, writing, failed;
  long start, offset, bytes;
  char *memory;
} tw_stream;

#ifdef MPI_VERSION
TW_FUNCTION int tw_open_file(tw_stream *stream, const char *path)
{
  const int mode = stream->writing ? MPI_MODE_WRONLY | MPI_MODE_CREATE : MPI_MODE_RDONLY;
  return MPI_File_open(MPI_COMM_WORLD, path, mode, MPI_INFO_NULL, &stream->file) == MPI_SUCCESS &&
         (!stream->writing || MPI_File_set_size(stream->file, 0) == MPI_SUCCESS);
}

/* Returns the number of bytes that moved. */
TW_FUNCTION long tw_move_bytes(tw_stream *stream, long offset, char *memory, int bytes)
{
  MPI_Status status;
  const int outcome = stream->writing ? MPI_File_write_at(stream->file, offset, memory, bytes, MPI_BYTE, &status)
                                      : MPI_File_read_at(stream->file, offset, memory, bytes, MPI_BYTE, &status);
  return outcome == MPI_SUCCESS && MPI_Get_count(&status, MPI_BYTE, &bytes) == MPI_SUCCESS ? bytes : 0;
}

TW_FUNCTION int tw_close_file(tw_stream *stream)
{
  return tw_first_failure(stream->team, MPI_File_close(&stream->file) == MPI_SUCCESS && !stream->failed) < 0;
}
#else
TW_FUNCTION int tw_open_file(tw_stream *stream, const char *path)
{
  return (stream->file = fopen(path, stream->writing ? "wb" : "rb")) != NULL;
}

TW_FUNCTION long tw_move_bytes(tw_stream *stream, long offset, char *memory, int bytes)
{
  if (fseek(stream->file, offset, SEEK_SET))
    return 0;
  return stream->writing ? fwrite(memory, 1, bytes, stream->file) : fread(memory, 1, bytes, stream->file);
}

TW_FUNCTION int tw_close_file(tw_stream *stream) { return fclose(stream->file) == 0 && !stream->failed; }
#endif

TW_FUNCTION void tw_flush(tw_stream *stream)
{
  for (long done = 0, part; done < stream->bytes && !stream->failed; done += part) {
    part = tw_min(stream->bytes - done, 1 << 30);
    stream->failed = tw_move_bytes(stream, stream->start + stream->offset + done, stream->memory + done, part) != part;
  }
}

#ifdef MPI_VERSION
TW_FUNCTION void tw_stream_run(void *state, const long *subscripts, long length)
{
  tw_stream *stream = state;
  const tw_team *team = stream->team;
  const tw_array *array = &team->arrays[stream->array];
  const long offset = tw_number(array, subscripts) * array->bytes;
  char *memory = tw_locate(team, stream->array, subscripts);
  if (offset != stream->offset + stream->bytes || memory != stream->memory + stream->bytes) {
    tw_flush(stream);
    stream->offset = offset;
    stream->memory = memory;
    stream->bytes = 0;
  }
  stream->bytes += length * array->bytes;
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

/* Returns where the data start. */
TW_FUNCTION long tw_write_header(tw_stream *stream, char entries[3][320])
{
  char header[1088] = "\x93NUMPY\x01";
  const int length = 10 + sprintf(header + 10, "{%s, %s, %s}", entries[0], entries[1], entries[2]), whole = (length + 64) / 64 * 64;
  memset(header + length, ' ', whole - length);
  header[whole - 1] = '\n';
  header[8] = (whole - 10) % 256;
  header[9] = (whole - 10) / 256;
  stream->failed = tw_rank() == 0 && tw_move_bytes(stream, 0, header, whole) != whole;
  return whole;
}

/* Returns where the data start, or 0 unless the file has a header with these entries. */
TW_FUNCTION long tw_read_header(tw_stream *stream, char entries[3][320])
{
  unsigned char header[4096] = {0};
  const long got = tw_move_bytes(stream, 0, (char *)header, sizeof header - 1), text = header[6] == 1 ? 10 : 12;
  const long whole = text + header[8] + 256 * header[9];
  if (got < whole || memcmp(header, "\x93NUMPY", 6))
    return 0;
  long kept = 0;
  for (long next = text; next < whole; next++)
    if (header[next] != ' ')
      header[kept++] = header[next] == '"' ? '\'' : header[next];
  header[kept] = 0;
  return strstr((char *)header, entries[0]) && strstr((char *)header, entries[1]) && strstr((char *)header, entries[2]) ? whole : 0;
}

TW_FUNCTION void tw_use_files(const void *team, const tw_array *arrays, const tw_file *files, int writing)
{
  for (int a = 0; files[a].name; a++) {
    const char *path = writing ? files[a].write : files[a].read;
    tw_stream stream = {.team = team, .array = a, .writing = writing};
    char entries[3][320], wanted[1200];
    if (!path)
      continue;
    if (!tw_open_file(&stream, path))
      tw_refuse("cannot open ", path);
    tw_describe(&arrays[a], files[a].number, entries);
    stream.start = writing ? tw_write_header(&stream, entries) : tw_read_header(&stream, entries);
    stream.failed |= !stream.start;
#ifdef MPI_VERSION
    tw_walk(team, a, writing ? tw_rank() : tw_holder(team, a), arrays[a].used, tw_stream_run, &stream);
#else
    stream.memory = arrays[a].owned;
    stream.bytes = arrays[a].bytes;
    for (int d = 0; d < arrays[a].rank; d++)
      stream.bytes *= tw_length(arrays[a].used[d]);
#endif
    tw_flush(&stream);
    snprintf(wanted, sizeof wanted, "%.100s needs a whole .npy file with %s, %s and %s, unlike ", files[a].name, entries[0],
             entries[1], entries[2]);
    if (!tw_close_file(&stream))
      tw_refuse(writing ? "cannot write all of " : wanted, path);
  }
}
