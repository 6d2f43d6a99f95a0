/* Messages that go straight from and into the arrays. Each is a datatype that names its bytes, so MPI needs no copy of
 * ours. A rank first lists all its parcels of an exchange, and then has them delivered. */
#include "context.h"

#include <mpi.h>
#include <stdlib.h>

/* The addresses and lengths of a message's bytes. */
typedef struct {
  MPI_Aint *starts;
  int *lengths;
  int count, capacity;
} tw_pieces;

typedef struct {
  tw_side side;
  int peer;
  int part; /* counts from 0, where a message is split at TILEWRIGHT_MESSAGE_LIMIT */
  MPI_Datatype type;
} tw_parcel;

typedef struct {
  tw_parcel *each;
  int count, capacity;
} tw_parcels;

TW_FUNCTION void tw_add_piece(tw_pieces *pieces, char *start, int length)
{
  MPI_Aint address;
  TW_MPI(MPI_Get_address(start, &address));
  const int last = pieces->count - 1;
  if (pieces->count && pieces->starts[last] + pieces->lengths[last] == address) {
    pieces->lengths[last] += length;
    return;
  }
  if (pieces->count == pieces->capacity) {
    pieces->capacity = 2 * pieces->capacity + 16;
    pieces->starts = (MPI_Aint *)tw_checked(realloc(pieces->starts, pieces->capacity * sizeof *pieces->starts));
    pieces->lengths = (int *)tw_checked(realloc(pieces->lengths, pieces->capacity * sizeof *pieces->lengths));
  }
  pieces->starts[pieces->count] = address;
  pieces->lengths[pieces->count] = length;
  pieces->count++;
}

/* Makes a parcel of the pieces, and empties their list. The parts of one message must be added one after another. */
TW_FUNCTION void tw_add_parcel(tw_parcels *parcels, tw_side side, int peer, tw_pieces *pieces)
{
  tw_parcel parcel = {.side = side, .peer = peer};
  const int last = parcels->count - 1;
  if (parcels->count && parcels->each[last].side == side && parcels->each[last].peer == peer)
    parcel.part = parcels->each[last].part + 1;
  TW_MPI(MPI_Type_create_hindexed(pieces->count, pieces->lengths, pieces->starts, MPI_BYTE, &parcel.type));
  TW_MPI(MPI_Type_commit(&parcel.type));
  if (parcels->count == parcels->capacity) {
    parcels->capacity = 2 * parcels->capacity + 16;
    parcels->each = (tw_parcel *)tw_checked(realloc(parcels->each, parcels->capacity * sizeof *parcels->each));
  }
  parcels->each[parcels->count++] = parcel;

  long bytes = 0;
  for (int piece = 0; piece < pieces->count; piece++)
    bytes += pieces->lengths[piece];
  if (side == TW_SENDING)
    tw_count_sent(bytes, 1);
  pieces->count = 0;
}

TW_FUNCTION void tw_free_parcels(tw_parcels parcels)
{
  for (int number = 0; number < parcels.count; number++)
    TW_MPI(MPI_Type_free(&parcels.each[number].type));
  free(parcels.each);
}

/* Starts every receive and send before it waits for any, and frees the parcels. A rank that has none need not call it. */
TW_FUNCTION void tw_deliver_to_peers(MPI_Comm communicator, tw_parcels parcels)
{
  tw_pending pending = {0};
  for (int number = 0; number < parcels.count; number++) {
    const tw_parcel parcel = parcels.each[number];
    MPI_Request *request = tw_new_request(&pending);
    if (parcel.side == TW_SENDING)
      TW_MPI(TW_SEND(MPI_BOTTOM, 1, parcel.type, parcel.peer, TW_VALUE_TAG, communicator, request));
    else
      TW_MPI(MPI_Irecv(MPI_BOTTOM, 1, parcel.type, parcel.peer, TW_VALUE_TAG, communicator, request));
  }
  tw_wait(&pending);
  tw_free_parcels(parcels);
}

/* Delivers one part of each message. Unlike MPI_Scatterv and MPI_Gatherv, this collective takes a type for each rank. */
TW_FUNCTION void tw_deliver_part(MPI_Comm communicator, tw_parcels parcels, int part)
{
  int ranks;
  TW_MPI(MPI_Comm_size(communicator, &ranks));
  int *offsets = (int *)tw_checked(calloc(3 * ranks, sizeof *offsets));
  MPI_Datatype *all_types = (MPI_Datatype *)tw_memory(2 * ranks * sizeof *all_types);
  for (int number = 0; number < 2 * ranks; number++)
    all_types[number] = MPI_BYTE;
  int *counts[] = {[TW_RECEIVING] = offsets + ranks, [TW_SENDING] = offsets + 2 * ranks};
  MPI_Datatype *types[] = {[TW_RECEIVING] = all_types, [TW_SENDING] = all_types + ranks};
  for (int number = 0; number < parcels.count; number++) {
    const tw_parcel parcel = parcels.each[number];
    if (parcel.part != part)
      continue;
    counts[parcel.side][parcel.peer] = 1;
    types[parcel.side][parcel.peer] = parcel.type;
  }
  TW_MPI(MPI_Alltoallw(MPI_BOTTOM, counts[TW_SENDING], offsets, types[TW_SENDING], MPI_BOTTOM, counts[TW_RECEIVING],
                       offsets, types[TW_RECEIVING], communicator));
  free(all_types);
  free(offsets);
}

/* All ranks call it, for a scatter or a gather. It frees the parcels. */
TW_FUNCTION void tw_deliver_collectively(MPI_Comm communicator, tw_parcels parcels)
{
  int parts = 0;
  for (int number = 0; number < parcels.count; number++)
    parts = tw_max(parts, parcels.each[number].part + 1);
  const int before = tw_switch_to(TW_WAIT);
  TW_MPI(MPI_Allreduce(MPI_IN_PLACE, &parts, 1, MPI_INT, MPI_MAX, communicator));
  for (int part = 0; part < parts; part++)
    tw_deliver_part(communicator, parcels, part);
  tw_switch_to(before);
  tw_free_parcels(parcels);
}
