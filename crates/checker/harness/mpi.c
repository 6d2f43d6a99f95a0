/* As much of MPI as the run-time uses, simulated. Each rank is a process, and only one runs at a time, until it has
 * to wait. So every run is the same, and a deadlock is seen at once.
 *
 * It is as unhelpful as the standard allows. A send completes only when its receive is posted, and its buffer must
 * stay as it is until then. A receive's buffer holds nothing of use until it has been waited for. */

enum { TW_CHECK_MOST_RANKS = 64, TW_CHECK_COLLECTIVE = -1 };

typedef long MPI_Aint;
typedef void MPI_User_function(void *from, void *into, int *count, void *type);
typedef MPI_User_function *MPI_Op;

typedef struct {
  long context;
  int size, rank, splits;
  int members[TW_CHECK_MOST_RANKS];
} tw_check_communicator, *MPI_Comm;

/* So many bytes in a row, or else some pieces of memory. */
typedef struct {
  long bytes;
  int pieces;
  int *lengths;
  MPI_Aint *starts;
} tw_check_type, *MPI_Datatype;

/* The n-th send with some envelope, together with the n-th receive. Whichever comes first makes it. */
typedef struct tw_check_match {
  int source, destination, tag, is_sent, is_expected;
  long context, bytes;
  char *data;
  struct tw_check_match *next;
} tw_check_match;

typedef struct tw_check_request {
  tw_check_match *match;
  int is_send;
  char *buffer;
  tw_check_type type;
  struct tw_check_request *next;
} *MPI_Request;

/* What all ranks share. */
static struct {
  sem_t turns[TW_CHECK_MOST_RANKS];
  int has_left[TW_CHECK_MOST_RANKS];
  int idle_turns;
  tw_check_match *unmatched;
  char *top;
} *tw_check_network;

static tw_check_communicator tw_check_world;
static tw_check_type tw_check_types[] = {{1}, {2}, {4}, {8}};
static int tw_check_is_finalized;

#define MPI_COMM_WORLD (&tw_check_world)
#define MPI_BYTE (&tw_check_types[0])
#define MPI_UINT8_T (&tw_check_types[0])
#define MPI_UINT16_T (&tw_check_types[1])
#define MPI_UINT32_T (&tw_check_types[2])
#define MPI_UINT64_T (&tw_check_types[3])
#define MPI_INT (&tw_check_types[2])
#define MPI_LONG (&tw_check_types[3])
#define MPI_MIN tw_check_least_int
#define MPI_MAX tw_check_greatest_int
#define MPI_SUM tw_check_sum_longs
#define MPI_BOTTOM NULL
#define MPI_IN_PLACE ((void *)1)
#define MPI_STATUS_IGNORE NULL
#define MPI_Issend MPI_Isend
/* As a macro it keeps the run-time from defining its own. */
#define MPI_Init(count, arguments) MPI_Init_thread(count, arguments, 0, NULL)

/* Small blocks get many strips, and the bands of several threads. */
#define TILEWRIGHT_STRIP_BYTES 512
#define TW_BATCH_STRIP_BYTES 256
#define TW_BAND_THREADS 3

enum { MPI_SUCCESS, MPI_THREAD_FUNNELED, MPI_MAX_ERROR_STRING = 64 };

static void tw_check_least_int(void *from, void *into, int *count, void *type)
{
  for (int next = 0; next < *count; next++)
    ((int *)into)[next] = tw_min(((int *)into)[next], ((int *)from)[next]);
}

static void tw_check_greatest_int(void *from, void *into, int *count, void *type)
{
  for (int next = 0; next < *count; next++)
    ((int *)into)[next] = tw_max(((int *)into)[next], ((int *)from)[next]);
}

static void tw_check_sum_longs(void *from, void *into, int *count, void *type)
{
  for (int next = 0; next < *count; next++)
    ((long *)into)[next] += ((long *)from)[next];
}

/* Memory that all ranks see at the same address. */
static void *tw_check_on_network(long bytes)
{
  char *block = tw_check_network->top;
  tw_check_network->top += (bytes + 15) / 16 * 16;
  if (tw_check_network->top - (char *)tw_check_network > TW_CHECK_ARENA)
    TW_CHECK_FAIL("the ranks send over %d MiB", TW_CHECK_ARENA >> 20);
  return block;
}

static void tw_check_pass_turn(void)
{
  for (int ahead = 1; ahead <= tw_check_world.size; ahead++) {
    const int next = (tw_check_rank + ahead) % tw_check_world.size;
    if (!tw_check_network->has_left[next]) {
      sem_post(&tw_check_network->turns[next]);
      return;
    }
  }
}

static void tw_check_await_turn(void)
{
  while (sem_wait(&tw_check_network->turns[tw_check_rank]))
    ;
}

/* Copies between a request's memory and a message. Without a message it spoils that memory. */
static void tw_check_transfer(MPI_Request request, char *message, int is_into_message)
{
  const tw_check_type *type = &request->type;
  for (int piece = 0; piece < tw_max(1, type->pieces); piece++) {
    char *memory = type->pieces ? (char *)type->starts[piece] : request->buffer;
    const long bytes = type->pieces ? type->lengths[piece] : type->bytes;
    if (!message) {
      tw_check_fill(memory, TW_CHECK_POISON, bytes);
      continue;
    }
    memcpy(is_into_message ? message : memory, is_into_message ? memory : message, bytes);
    message += bytes;
  }
}

/* The oldest match with this envelope that lacks this half, or else a new one. */
static tw_check_match *tw_check_find_match(tw_check_match wanted, int is_send)
{
  tw_check_match **link = &tw_check_network->unmatched;
  for (tw_check_match *match; (match = *link); link = &match->next)
    if (match->source == wanted.source && match->destination == wanted.destination && match->tag == wanted.tag
        && match->context == wanted.context && !(is_send ? match->is_sent : match->is_expected)) {
      *link = match->next;
      return match;
    }
  *link = tw_check_on_network(sizeof wanted);
  **link = wanted;
  return *link;
}

/* Adds a send or a receive to the requests in `all`. */
static int tw_check_post(int is_send, const void *buffer, long count, MPI_Datatype type, int peer, int tag, MPI_Comm group,
                         MPI_Request *all)
{
  if (peer < 0 || peer >= group->size)
    TW_CHECK_FAIL("a message has the peer %d", peer);
  const int other = group->members[peer];
  const tw_check_match envelope = {.source = is_send ? tw_check_rank : other,
                                   .destination = is_send ? other : tw_check_rank,
                                   .tag = tag,
                                   .context = group->context};
  MPI_Request request = tw_check_on_network(sizeof *request);
  *request = (struct tw_check_request){tw_check_find_match(envelope, is_send), is_send, (char *)buffer, *type, *all};
  request->type.bytes *= count;
  if (is_send) {
    request->match->is_sent = 1;
    request->match->bytes = request->type.bytes;
    tw_check_transfer(request, request->match->data = tw_check_on_network(request->type.bytes), 1);
  } else {
    request->match->is_expected = 1;
    tw_check_transfer(request, NULL, 0);
  }
  tw_check_network->idle_turns = 0;
  *all = request;
  return MPI_SUCCESS;
}

static int tw_check_is_matched(MPI_Request request)
{
  return !request || (request->match->is_sent && request->match->is_expected && tw_check_is_matched(request->next));
}

static void tw_check_complete(MPI_Request request)
{
  const tw_check_match *match = request->match;
  if (match->bytes != request->type.bytes)
    TW_CHECK_FAIL("a message from rank %d has %ld bytes where %ld are expected", match->source, match->bytes,
                  request->type.bytes);
  if (!request->is_send) {
    tw_check_transfer(request, match->data, 0);
    return;
  }
  char *now = malloc(match->bytes);
  tw_check_transfer(request, now, 1);
  if (memcmp(now, match->data, match->bytes))
    TW_CHECK_FAIL("a message to rank %d changes while it is on its way", match->destination);
  free(now);
}

static int MPI_Wait(MPI_Request *all, void *status)
{
  while (!tw_check_is_matched(*all)) {
    if (++tw_check_network->idle_turns > 2 * tw_check_world.size)
      TW_CHECK_FAIL("a message from rank %d to rank %d is waited for in vain: the ranks deadlock", (*all)->match->source,
                    (*all)->match->destination);
    tw_check_pass_turn();
    tw_check_await_turn();
  }
  for (; *all; *all = (*all)->next)
    tw_check_complete(*all);
  return MPI_SUCCESS;
}

static int MPI_Test(MPI_Request *all, int *is_complete, void *status)
{
  return (*is_complete = tw_check_is_matched(*all)) ? MPI_Wait(all, status) : MPI_SUCCESS;
}

static int MPI_Isend(const void *buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm group, MPI_Request *request)
{
  *request = NULL;
  return tw_check_post(1, buffer, count, type, peer, tag, group, request);
}

static int MPI_Irecv(void *buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm group, MPI_Request *request)
{
  *request = NULL;
  return tw_check_post(0, buffer, count, type, peer, tag, group, request);
}

static int MPI_Send(const void *buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm group)
{
  MPI_Request request;
  MPI_Isend(buffer, count, type, peer, tag, group, &request);
  return MPI_Wait(&request, NULL);
}

static int MPI_Recv(void *buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm group, void *status)
{
  MPI_Request request;
  MPI_Irecv(buffer, count, type, peer, tag, group, &request);
  return MPI_Wait(&request, NULL);
}

static int MPI_Ibcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm group, MPI_Request *request)
{
  *request = NULL;
  if (group->rank != root)
    return tw_check_post(0, buffer, count, type, root, TW_CHECK_COLLECTIVE, group, request);
  for (int peer = 0; peer < group->size; peer++)
    if (peer != root)
      tw_check_post(1, buffer, count, type, peer, TW_CHECK_COLLECTIVE, group, request);
  return MPI_SUCCESS;
}

static int MPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm group)
{
  MPI_Request request;
  MPI_Ibcast(buffer, count, type, root, group, &request);
  return MPI_Wait(&request, NULL);
}

static int MPI_Reduce(const void *own, void *result, int count, MPI_Datatype type, MPI_Op combine, int root, MPI_Comm group)
{
  if (group->rank != root)
    return MPI_Send(own == MPI_IN_PLACE ? result : own, count, type, root, TW_CHECK_COLLECTIVE, group);
  if (own != MPI_IN_PLACE)
    memcpy(result, own, count * type->bytes);
  char *part = malloc(count * type->bytes);
  for (int peer = 0; peer < group->size; peer++)
    if (peer != root) {
      MPI_Recv(part, count, type, peer, TW_CHECK_COLLECTIVE, group, NULL);
      combine(part, result, &count, &type);
    }
  free(part);
  return MPI_SUCCESS;
}

static int MPI_Allreduce(const void *own, void *result, int count, MPI_Datatype type, MPI_Op combine, MPI_Comm group)
{
  MPI_Reduce(own, result, count, type, combine, 0, group);
  return MPI_Bcast(result, count, type, 0, group);
}

static int MPI_Barrier(MPI_Comm group) { return MPI_Allreduce(MPI_IN_PLACE, &(int){0}, 1, MPI_INT, MPI_MIN, group); }

/* Only in place. */
static int MPI_Allgatherv(const void *own, int count, MPI_Datatype own_type, void *all, const int *counts,
                          const int *offsets, MPI_Datatype type, MPI_Comm group)
{
  for (int root = 0; root < group->size; root++)
    MPI_Bcast((char *)all + offsets[root] * type->bytes, counts[root], type, root, group);
  return MPI_SUCCESS;
}

static int MPI_Iallgatherv(const void *own, int count, MPI_Datatype own_type, void *all, const int *counts,
                           const int *offsets, MPI_Datatype type, MPI_Comm group, MPI_Request *request)
{
  const int me = group->rank;
  *request = NULL;
  for (int peer = 0; peer < group->size; peer++)
    if (peer != me) {
      tw_check_post(0, (char *)all + offsets[peer] * type->bytes, counts[peer], type, peer, TW_CHECK_COLLECTIVE, group, request);
      tw_check_post(1, (char *)all + offsets[me] * type->bytes, counts[me], type, peer, TW_CHECK_COLLECTIVE, group, request);
    }
  return MPI_SUCCESS;
}

/* Only from and into MPI_BOTTOM. */
static int MPI_Alltoallw(const void *from, const int *send_counts, const int *send_offsets, const MPI_Datatype *send_types,
                         void *into, const int *counts, const int *offsets, const MPI_Datatype *types, MPI_Comm group)
{
  MPI_Request request = NULL;
  for (int peer = 0; peer < group->size; peer++) {
    if (counts[peer])
      tw_check_post(0, into, counts[peer], types[peer], peer, TW_CHECK_COLLECTIVE, group, &request);
    if (send_counts[peer])
      tw_check_post(1, from, send_counts[peer], send_types[peer], peer, TW_CHECK_COLLECTIVE, group, &request);
  }
  return MPI_Wait(&request, NULL);
}

/* The keys must be in the order of the ranks. */
static int MPI_Comm_split(MPI_Comm group, int colour, int key, MPI_Comm *part)
{
  *part = tw_check_on_network(sizeof **part);
  (*part)->context = tw_check_mix(group->context, ++group->splits);
  for (int peer = 0; peer < group->size; peer++) {
    int peers_colour = colour;
    MPI_Bcast(&peers_colour, 1, MPI_INT, peer, group);
    if (peer == group->rank)
      (*part)->rank = (*part)->size;
    if (peers_colour == colour)
      (*part)->members[(*part)->size++] = group->members[peer];
  }
  return MPI_SUCCESS;
}

static int MPI_Type_create_hindexed(int count, const int *lengths, const MPI_Aint *starts, MPI_Datatype old, MPI_Datatype *type)
{
  *type = tw_check_on_network(sizeof **type);
  (*type)->pieces = count;
  (*type)->lengths = memcpy(tw_check_on_network(count * sizeof *lengths), lengths, count * sizeof *lengths);
  (*type)->starts = memcpy(tw_check_on_network(count * sizeof *starts), starts, count * sizeof *starts);
  for (int piece = 0; piece < count; piece++)
    (*type)->bytes += lengths[piece];
  return MPI_SUCCESS;
}

static int MPI_Type_contiguous(int count, MPI_Datatype old, MPI_Datatype *type)
{
  *type = tw_check_on_network(sizeof **type);
  (*type)->bytes = count * old->bytes;
  return MPI_SUCCESS;
}

static void tw_check_leave(void)
{
  if (!tw_check_is_finalized)
    TW_CHECK_FAIL("the program ends early");
}

static int MPI_Init_thread(int *count, char ***arguments, int required, int *provided)
{
  const int ranks = tw_check_now->ranks;
  tw_check_network = tw_check_map(TW_CHECK_ARENA, MAP_SHARED);
  tw_check_network->top = (char *)(tw_check_network + 1);
  tw_check_processes = tw_check_on_network(ranks * sizeof *tw_check_processes);
  tw_check_processes[0] = getpid();
  atexit(tw_check_leave);
  for (int rank = 0; rank < ranks; rank++) {
    sem_init(&tw_check_network->turns[rank], 1, rank == 0);
    tw_check_world.members[rank] = rank;
  }
  for (int rank = 1; rank < ranks && !tw_check_rank; rank++) {
    const pid_t child = fork();
    if (child < 0)
      tw_check_stop(TW_CHECK_IMPOSSIBLE, "no process could be started for rank %d", rank);
    if (child)
      tw_check_processes[rank] = child;
    else
      tw_check_rank = rank, alarm(TW_CHECK_SECONDS);
  }
  tw_check_world.size = ranks;
  tw_check_world.rank = tw_check_rank;
  tw_check_await_turn();
  return MPI_SUCCESS;
}

static int MPI_Finalize(void)
{
  MPI_Barrier(MPI_COMM_WORLD);
  for (const tw_check_match *match = tw_check_network->unmatched; match; match = match->next)
    if (match->tag != TW_CHECK_COLLECTIVE)
      TW_CHECK_FAIL("a message from rank %d to rank %d is left over", match->source, match->destination);
  tw_check_is_finalized = 1;
  tw_check_network->has_left[tw_check_rank] = 1;
  tw_check_pass_turn();
  return MPI_SUCCESS;
}

static int MPI_Abort(MPI_Comm group, int status) { TW_CHECK_FAIL("the job is aborted"); }
static int MPI_Initialized(int *is_started) { return *is_started = tw_check_network != NULL, MPI_SUCCESS; }
static int MPI_Finalized(int *has_ended) { return *has_ended = tw_check_is_finalized, MPI_SUCCESS; }
static int MPI_Is_thread_main(int *is_main) { return *is_main = 1, MPI_SUCCESS; }
static int MPI_Comm_rank(MPI_Comm group, int *rank) { return *rank = group->rank, MPI_SUCCESS; }
static int MPI_Comm_size(MPI_Comm group, int *size) { return *size = group->size, MPI_SUCCESS; }
static int MPI_Get_address(const void *place, MPI_Aint *address) { return *address = (MPI_Aint)place, MPI_SUCCESS; }
static int MPI_Op_create(MPI_User_function *function, int commutes, MPI_Op *op) { return *op = function, MPI_SUCCESS; }
static int MPI_Op_free(MPI_Op *op) { return MPI_SUCCESS; }
static int MPI_Comm_free(MPI_Comm *group) { return MPI_SUCCESS; }
static int MPI_Type_commit(MPI_Datatype *type) { return MPI_SUCCESS; }
static int MPI_Type_free(MPI_Datatype *type) { return MPI_SUCCESS; }
static int MPI_Error_string(int status, char *text, int *length) { return MPI_SUCCESS; }
static double MPI_Wtime(void) { return 0; }

/* The ranks are forked, and the run-time must not take them for children of the user's program. */
#define getpid() 1
